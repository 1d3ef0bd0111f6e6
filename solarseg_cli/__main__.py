from solarseg_cli.commands.main import run

run()
