"""Opening, verifying and writing a bundle's folder."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from dermacaps.bundle.manifest import FORMAT_VERSION, Manifest, ModelInfo
from dermacaps.bundle.migrate import migrate
from dermacaps.bundle.seen import SEEN, Seen, read_seen, write_seen
from dermacaps.bundle.validation import VALIDATION, Validation, read_validation, write_validation
from dermacaps.errors import BundleError

MANIFEST = "bundle.json"
_SINCE_FORMAT_3 = {"crop_from", "most_lesions", "posed"}


def checksum(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | Path | None = None) -> Self:
        """Read and verify a bundle; with no folder, the one that ships in the package."""
        folder = Path(str(files("dermacaps_weights") / "bundle") if folder is None else folder)
        bundle = cls(folder, _read_manifest(folder / MANIFEST))
        bundle._verify()
        return bundle

    def info(self, name: str, guided: bool = True) -> ModelInfo:
        """A classifier's identity. Its version changes with anything that changes its answers."""
        classifier = self.manifest.classifiers[name]
        # A setting that format 2 lacks must not change a version while it has its default.
        unset = (
            _SINCE_FORMAT_3 - self.manifest.preprocessing.model_dump(exclude_defaults=True).keys()
        )
        behaviour = [
            self.manifest.model_dump(
                include={"labels", "malignant", "preprocessing"},
                exclude={"preprocessing": unset},
            ),
            classifier.model_dump(include={"fitted_on", "calibration", "thresholds"}),
            self.manifest.scope and self.manifest.scope.model_dump(include={"fitted_on", "limits"}),
            *classifier.palette_shift,
            *([classifier.context.model_dump()] if classifier.context else []),
            *([] if guided else ["unguided"]),
        ]
        return ModelInfo(
            name=name,
            version=hashlib.sha256(json.dumps(behaviour, sort_keys=True).encode()).hexdigest()[:12],
            thresholds=classifier.thresholds,
            prevalence=classifier.calibration.prevalence,
        )

    @cached_property
    def seen(self) -> list[Seen]:
        """The images that it was trained or tuned on."""
        return read_seen(self.folder)

    def validation(self) -> list[Validation]:
        """The scores that its thresholds were set on. Earlier releases' bundles have none."""
        if VALIDATION not in self.manifest.checksums:
            return []
        try:
            return read_validation(self.verified(VALIDATION))
        except ValidationError as error:
            raise BundleError(
                f"This release cannot read {self.folder / VALIDATION}. Upgrade dermacaps.\n{error}"
            ) from error

    def verified(self, name: str) -> Path:
        """One of the files, if it is still the one that the manifest describes."""
        path = self.folder / name
        if not path.is_file() or checksum(path) != self.manifest.checksums.get(name):
            raise BundleError(
                f"The bundle in {self.folder} is damaged: {name} is missing or has changed. "
                "Copy or install it again."
            )
        return path

    def _verify(self) -> None:
        checksums = self.manifest.checksums
        for name in checksums:
            self.verified(name)
        for name, classifier in self.manifest.classifiers.items():
            for part, expected in classifier.fitted_on.items():
                if checksums.get(part) != expected:
                    raise BundleError(
                        f"In {self.folder}, the classifier '{name}' was fitted on another {part}, "
                        "so its probabilities would be wrong. Train it again with --from."
                    )
        for part, expected in self.manifest.scope.fitted_on.items() if self.manifest.scope else ():
            if checksums.get(part) != expected:
                raise BundleError(
                    f"In {self.folder}, the scope model was fitted on another {part}, so it would "
                    "refuse the wrong images. Train it again with --from."
                )


def _read_manifest(path: Path) -> Manifest:
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"The bundle in {path.parent} has format {content['format_version']}, and this "
                f"release reads up to format {FORMAT_VERSION}. Upgrade dermacaps."
            )
        return Manifest.model_validate(migrate(content, path.parent))
    except OSError as error:
        raise BundleError(
            f"{path.parent} is not a bundle: cannot read {Path(error.filename or path).name} "
            f"({error.strerror}). Name the folder that `dermacaps train` wrote."
        ) from error
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is damaged. Copy or install it again.\n{error}") from error


def write(folder: Path, manifest: Manifest, validation: list[Validation] | None = None) -> Bundle:
    """Describe the files in a folder as a bundle. Any `validation` takes the place of its own."""
    if validation is not None:
        write_validation(folder, validation)
        checksums = manifest.checksums | {VALIDATION: checksum(folder / VALIDATION)}
        manifest = manifest.model_copy(update={"checksums": checksums})
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return Bundle.open(folder)


def derive(
    base: Bundle,
    out: Path,
    step: dict[str, Any],
    seen: list[Seen],
    validation: list[Validation] | None = None,
    finish: Callable[[Bundle], None] = lambda made: None,
    **changes: Any,
) -> Bundle:
    """A copy of a bundle with `changes` to its manifest. It appears at `out` only once it is whole.

    `step` joins its record of recipes, and `seen` is its new list of what it was fitted on.
    `finish` may add files for people to read to the copy's folder.
    """
    if out.exists() and any(out.iterdir()):
        raise BundleError(f"{out} is not empty. Choose a new folder for --out, or delete that one.")
    out, manifest = out.resolve(), base.manifest
    out.parent.mkdir(parents=True, exist_ok=True)
    folder = out.with_name(f".{out.name}.partial")
    shutil.rmtree(folder, ignore_errors=True)  # of a command that was killed
    try:
        folder.mkdir()
        for name in manifest.checksums:
            shutil.copyfile(base.folder / name, folder / name)
        write_seen(folder, seen)
        changes["checksums"] = manifest.checksums | {SEEN: checksum(folder / SEEN)}
        changes["recipes"] = [*manifest.recipes, {"calibrate": step}]
        finish(write(folder, manifest.model_copy(update=changes), validation))
        if out.exists():
            out.rmdir()
        folder.replace(out)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return Bundle.open(out)
