from forewarnd.cli import main

main()
