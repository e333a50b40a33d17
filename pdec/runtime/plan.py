"""Which optimizer runs, and for how long between two looks at fresh points."""

from pdec.runtime.first_order import Adam, Lbfgs
from pdec.runtime.gauss_newton import GaussNewton
from pdec.runtime.model import Model
from pdec.runtime.stage import Optimizer, Stage
from pdec.settings import Settings

_GAUSS_NEWTON_WEIGHTS = 200_000
_RATE = 1e-3
_SPELLS = {GaussNewton: 5, Adam: 1000, Lbfgs: 500}


def first_optimizer(settings: Settings, model: Model) -> Optimizer:
    name = settings.optimizer
    if name is None:
        wants_adam = settings.learning_rate or len(model.theta) > _GAUSS_NEWTON_WEIGHTS
        name = "adam" if wants_adam else "gauss_newton"
    if name == "gauss_newton":
        return GaussNewton()
    return Lbfgs() if name == "lbfgs" else Adam(settings.learning_rate or _RATE)


def round_is_over(settings: Settings, stage: Stage) -> bool:
    """Say whether a round has ended. In `adam_lbfgs` a round is a spell of each, and this changes between them."""
    optimizer, both = stage.optimizer, settings.optimizer == "adam_lbfgs"
    if both and isinstance(optimizer, Lbfgs):
        length = settings.lbfgs_steps
    elif stage.rounds == 0 and not isinstance(optimizer, GaussNewton):
        length = settings.adam_steps or settings.refine_steps
    else:
        length = settings.refine_steps
    if stage.spell < (length or _SPELLS[type(optimizer)]) and not (isinstance(optimizer, Lbfgs) and optimizer.stuck):
        return False
    stage.spell = 0
    if both and isinstance(optimizer, Adam):
        stage.optimizer = Lbfgs()
        return False
    if both:
        stage.optimizer = first_optimizer(settings, stage.model)
    elif isinstance(optimizer, Lbfgs):  # the points are about to change, so its gradient is stale
        stage.optimizer = Lbfgs(optimizer.moves, optimizer.turns)
    return True
