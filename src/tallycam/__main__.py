from tallycam.cli import main

main()
