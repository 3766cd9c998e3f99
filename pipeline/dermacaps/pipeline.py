"""The stages, in order."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from dermacaps.assessment import Assessment, Trace, most_concerning
from dermacaps.bundle import CROP, Bundle
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.decode import Source
from dermacaps.geometry import masks
from dermacaps.geometry.arrays import Box
from dermacaps.lesion.context import Context
from dermacaps.lesion.rating import Rater
from dermacaps.lesion.size import measure, scale
from dermacaps.runtime.devices import Device
from dermacaps.runtime.extraction import Quantized, Runner, batched
from dermacaps.runtime.sessions import Graph, quiet_libraries, usable_cores
from dermacaps.runtime.stopwatch import Stopwatch
from dermacaps.series.views import LesionAssessment, combine_views
from dermacaps.series.visits import FollowUp, follow
from dermacaps.stages import classify, crop, descriptors, scope
from dermacaps.stages.locate import Located, locate
from dermacaps.stages.normalize import resize


class Given(TypedDict, total=False):
    """What a caller may give beside an image. A DICOM file's own values fill in the rest."""

    force: bool  # answer where the scope stage would refuse, with a warning and no risk band
    age: float | None  # years
    sex: str | None
    site: str | None  # of the body, in the words of the ISIC Archive or HAM10000
    mm_per_pixel: float | None


class Pipeline:
    """A loaded model. One pipeline may serve several threads at once."""

    def __init__(
        self, bundle: Bundle, classifier: str | None, runner: Runner, guided: bool
    ) -> None:
        self.bundle, self.runner, self.device = bundle, runner, runner.device
        names = bundle.manifest.classifiers
        self._raters = {name: Rater(bundle.manifest, bundle.info(name, guided)) for name in names}
        self.model = self._raters[_known(bundle, classifier)].model
        self._guide = Graph(bundle.folder / bundle.manifest.guide, batch=1) if guided else None
        scene = bundle.manifest.scene
        self._scene = Graph(bundle.folder / scene, batch=1) if scene else None
        self._classifiers = classify.Classifiers(bundle, self.model.name)
        self._scope = scope.Model.of(bundle)

    @classmethod
    def load(
        cls,
        bundle: str | Path | None = None,
        classifier: str | None = None,
        device: Device | Runner = "auto",
        *,
        guided: bool = True,
        threads: int | None = None,
    ) -> Self:
        """Load a bundle's folder, or the shipped model.

        `guided=False` runs the snake without the guide network, as in the paper. `threads` is how
        many cores a prediction may use while it is the only one, by default all of them.
        """
        opened, threads = Bundle.open(bundle), threads or usable_cores()
        name = _known(opened, classifier)
        if not isinstance(device, Runner):
            device = batched(opened, name, device, threads) or Quantized(opened, name, threads)
        return cls(opened, name, device, guided)

    def predict(
        self,
        image: Source,
        *,
        classifier: str | None = None,
        box: Box | None = None,
        **given: Unpack[Given],
    ) -> Assessment:
        """Assess a path, a file's bytes, a PIL image or an RGB array; or raise `ImageError`.

        Of several lesions, the most concerning is answered for, unless a `box` (left, top, right,
        bottom) picks one.
        """
        name = classifier or self.model.name
        return self.compare(image, [name], box=box, **given)[name]

    def predict_lesion(
        self, images: Sequence[Source], *, classifier: str | None = None, **given: Unpack[Given]
    ) -> LesionAssessment:
        """One answer for up to eight views of a lesion. Raises `ImageError` if none gets one."""
        rater = self._raters[_known(self.bundle, classifier or self.model.name)]
        assess = partial(self.predict, classifier=classifier, **given)
        return combine_views(images, assess, rater, self.runner.threads)

    def follow_up(
        self,
        before: Source,
        after: Source,
        *,
        classifier: str | None = None,
        **given: Unpack[Given],
    ) -> FollowUp:
        """Assess two visits' pictures of a lesion, align them, and measure how it differs."""
        assess = partial(self.predict, classifier=classifier, **given)
        return follow(before, after, assess, self.runner.threads)

    def compare(
        self,
        image: Source,
        classifiers: Iterable[str] | None = None,
        *,
        box: Box | None = None,
        force: bool = False,
        age: float | None = None,
        sex: str | None = None,
        site: str | None = None,
        mm_per_pixel: float | None = None,
    ) -> dict[str, Assessment]:
        """What `predict` gives for each classifier, by default all, in one pass over the stages."""
        names = [_known(self.bundle, name) for name in classifiers or self._raters]
        context, clock = Context.given(age, sex, site), Stopwatch()
        with self.runner.expecting():
            lesions = locate(image, self.bundle.manifest.preprocessing, self._guide, box, clock)
            context = context.completed(lesions[0].decoded.recorded)
            spacing = scale(lesions[0].decoded, mm_per_pixel)
            found = [self._assess(lesion, names, context, spacing, clock) for lesion in lesions]
        answers = {n: most_concerning([each[n] for each in found], self._raters[n]) for n in names}
        if not force and (answer := answers[names[0]]).risk is None:
            raise ImageError(ErrorCode(answer.warnings[0].code), answer.warnings[0].message)
        return answers

    def _assess(
        self,
        lesion: Located,
        names: list[str],
        context: Context,
        spacing: tuple[float, float] | None,
        clock: Stopwatch,
    ) -> dict[str, Assessment]:
        manifest, settings = self.bundle.manifest, self.bundle.manifest.preprocessing
        size = settings.working_size
        decoded, view = lesion.decoded, lesion.view
        border = masks.place(lesion.contour, size, view.frame)
        pixels = masks.fill(lesion.contour, size, size) & ~lesion.hair
        described = descriptors.describe(border, view.image, lesion.inpainted, pixels)
        clock.lap("descriptors")
        window = crop.window(lesion.contour, settings)
        cropped = crop.cut(lesion, window, (settings.crop_size,) * 2, settings)
        posed = view.pose.apply(cropped)
        extracted = {
            name: self.runner(name, resize(posed, (manifest.extractors[name].size,) * 2))
            for name in manifest.extractors_for(names)
        }
        clock.lap("extract")
        inputs = {name: outputs["features"] for name, outputs in extracted.items()}
        logits = self._classifiers(names, inputs | {CROP: posed}, decoded.colours)
        clock.lap("classify")
        first = extracted[manifest.first_extractor]
        summary = first[manifest.extractors[manifest.first_extractor].summary]
        scene = scope.describe_scene(self._scene, view, settings.guide_size)
        embedding, measurements = scope.observe(lesion, scene, summary)
        warnings = scope.judge(self._scope, embedding, measurements)
        clock.lap("scope")

        trace = Trace(
            original=decoded.pixels,
            frame=view.frame,
            normalized=view.normalized,
            first_contour=lesion.region.contour,
            contour=lesion.contour,
            hair=lesion.hair,
            inpainted=lesion.inpainted,
            window=window,
            crop=cropped,
            cbam=view.pose.undo(first["attention"][0]),
            attention=view.pose.undo(classify.strength(first["features"])),
            embedding=embedding,
            measurements=measurements,
        )
        return {
            name: Assessment(
                **vars(self._raters[name].one(logits[name], warnings, context)),
                width=decoded.width,
                height=decoded.height,
                contour=border,
                descriptors=described,
                size=measure(border, spacing) if spacing else None,
                image_sha256=decoded.sha256,
                trace=trace,
                seconds=clock.seconds,
            )
            for name in names
        }


def load_pipeline(bundle: Path | None, classifier: str, guided: bool, device: Any) -> Pipeline:
    """A pipeline that keeps to one core."""
    quiet_libraries()
    return Pipeline.load(bundle, classifier, device, guided=guided, threads=1)


def _known(bundle: Bundle, classifier: str | None) -> str:
    name, known = classifier or bundle.manifest.default_classifier, bundle.manifest.classifiers
    if name not in known:
        raise ImageError(
            ErrorCode.BAD_REQUEST,
            f"This model has no such classifier. Choose from: {', '.join(known)}.",
        )
    return name
