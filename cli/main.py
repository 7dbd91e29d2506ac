"""The `matclip` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from . import catalogue, importing, model, predict, search, serving

app = typer.Typer(
    help="Find materials by powder X-ray pattern, crystal structure or text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("import")(importing.import_sources)
for command in (
    catalogue.remove,
    catalogue.export,
    catalogue.index,
    serving.serve,
    search.identify,
    search.search,
    search.classify,
    predict.predict,
    predict.explain,
    model.train,
    model.evaluate,
    model.probe,
    predict.train_predictor,
    predict.evaluate_predictor,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except Exception as error:
        from ..api import MatclipError

        if not isinstance(error, MatclipError | OSError):
            raise
        sys.exit(f"Error: {error}")
