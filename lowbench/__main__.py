from lowbench.cli import main

main()
