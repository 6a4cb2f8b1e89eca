from pragya_tok.cli.main import main

if __name__ == "__main__":
    main()
