import click


@click.command()
def usage() -> None:
    raise NotImplementedError
