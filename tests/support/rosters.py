"""OneRoster files for tests."""


def one_roster(register, name, **files):
    for file, text in files.items():
        register.file(text, f"{name}/{file}.csv")
    return register.folder / name
