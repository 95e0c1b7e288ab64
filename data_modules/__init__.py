"""Lightning DataModules: the endless stream, fixed sets, and users' files."""

from data_modules.instances import InstanceDataModule

__all__ = ["InstanceDataModule"]
