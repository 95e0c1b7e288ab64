"""Letting a user's configuration file win over a built-in one of the same name."""

import argparse
import re
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin

from openlm.configuration.composer import conf_folder


class UsersFirst(SearchPathPlugin):
    """Hydra looks in conf/ before `--config-dir` and `hydra.searchpath`."""

    folders: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.prepend("user", f"file://{folder}", SearchPathQuery(provider="main"))


def prefer_users_files(arguments: list[str]) -> None:
    ours = {path.relative_to(conf_folder()) for path in conf_folder().glob("*/*.yaml")}
    UsersFirst.folders = [
        folder for folder in users_folders(arguments) if any((folder / x).is_file() for x in ours)
    ]
    if UsersFirst.folders:
        Plugins.instance().register(UsersFirst)


def users_folders(arguments: list[str]) -> list[Path]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config-dir", "-cd", nargs="?")
    try:
        named = [parser.parse_known_args(arguments)[0].config_dir]
    except argparse.ArgumentError:
        named = []  # Hydra says what is wrong
    for argument in arguments:
        if argument.lstrip("+").startswith("hydra.searchpath="):
            named += re.findall(r"[^\[\],'\"\s][^\[\],'\"]*", argument.partition("=")[2])
    folders = []
    for name in filter(None, named):
        if not name.startswith("pkg://"):
            folders.append(Path(name.removeprefix("file://")).absolute())
            continue
        package, *inner = re.split("[./]", name.removeprefix("pkg://"))
        if (spec := find_spec(package)) is not None:
            folders += [Path(place, *inner) for place in spec.submodule_search_locations or ()]
    return folders
