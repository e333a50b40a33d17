"""The templates of a generated module."""

import marshal
from collections.abc import MutableMapping
from typing import Any

import jinja2

from pdec.cache import cached

_OPTIONS: dict[str, Any] = {"line_statement_prefix": "%%", "undefined": jinja2.StrictUndefined}


class _Loader(jinja2.PackageLoader):
    def load(
        self, environment: jinja2.Environment, name: str, globals: MutableMapping[str, Any] | None = None
    ) -> jinja2.Template:
        source, path, _ = self.get_source(environment, name)
        inputs = jinja2.__version__, _OPTIONS, source
        code = marshal.loads(cached(name, inputs, lambda: marshal.dumps(environment.compile(source, name, path))))
        return jinja2.Template.from_code(environment, code, environment.make_globals(globals))


template = jinja2.Environment(loader=_Loader("pdec.codegen", "templates"), **_OPTIONS).get_template
