from actuator.cli import main

main()
