"""Finding the file that an id, a file name or a path stands for."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

from dermacaps.datasets.files import fold, image_key, stem


class FileIndex:
    """Relative paths of images, by id. Files in different folders may share one."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._paths[image_key(stem(path))].append(path)

    def named(self, name: str, near: str = "") -> list[str]:
        """The files that fit a name best, where `near` is the file that gives the name.

        Ties are broken by the folders in the name, then the folders of `near`, then the extension.
        """
        *folders, file = fold(name).replace("\\", "/").split("/")
        # A spreadsheet keeps an id such as "=1+1" as text with an apostrophe before it.
        keys = (image_key(file), image_key(file.removeprefix("'")), image_key(stem(file)))
        found = next((self._paths[key] for key in keys if key in self._paths), [])
        if len(found) < 2:
            return found
        around = fold(near).split("/")[:-1]

        def closeness(path: str) -> tuple[int, ...]:
            *parents, base = fold(path).split("/")
            return (
                len(commonprefix([parents[::-1], folders[::-1]])),
                len(commonprefix([parents, around])),
                len(set(parents) & set(around)),
                file in (base, stem(base)),
            )

        scores = [closeness(path) for path in found]
        best = max(scores)
        return [path for path, score in zip(found, scores, strict=True) if score == best]
