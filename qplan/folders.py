"""The user's cache folder. It holds code and the parser's tables, so no other user may be able to write to it."""

import os

from platformdirs import user_cache_dir


def cache_folder() -> str:
    """Makes the folder if need be. Raises `OSError` if it cannot, or if the folder is not safe."""
    given = os.environ.get("QPLAN_CACHE_DIR")
    folder = os.path.abspath(given) if given else user_cache_dir("qplan", appauthor=False)
    if not os.path.isabs(folder):
        raise OSError("there is no home folder")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    status = os.lstat(folder)
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(f"other users can put code in {folder}: make it yours alone (chmod 700)")
    return folder
