from tests.support.runs import no_pictures, workplace  # noqa: F401
