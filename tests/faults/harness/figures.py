import sys


def show(capsys, title, figures):
    lines = [f"  {name}: {value}" for name, value in figures.items()]
    with capsys.disabled():
        sys.stdout.write("\n".join(["", title, *lines, ""]))
