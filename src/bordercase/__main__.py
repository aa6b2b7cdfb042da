from bordercase.cli import run

run()
