from dualnet_cli.main import main

main()
