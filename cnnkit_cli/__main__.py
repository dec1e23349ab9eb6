from cnnkit_cli.main import run

run()
