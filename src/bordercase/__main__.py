from bordercase.cli import main

main()
