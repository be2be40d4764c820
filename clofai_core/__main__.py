from clofai_core.cli import main

main()
