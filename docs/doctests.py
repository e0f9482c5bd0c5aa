"""Makes the site show the docstrings' examples as code."""

import re

import griffe


class FenceDoctests(griffe.Extension):
    """Puts each `>>>` paragraph in a Markdown code block."""

    def on_instance(self, *, obj: griffe.Object, **kwargs: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"(?m)^( *)>>> .*(\n.+)*",
                r"\1```pycon\n\g<0>\n\1```",
                obj.docstring.value,
            )
