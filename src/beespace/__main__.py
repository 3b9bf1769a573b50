from beespace.cli.main import main

main()
