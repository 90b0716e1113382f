"""Making, listing and finding training mixes."""

import re
from collections.abc import Iterable

from sqlite_utils import Database

from lowbench.api import opening
from lowbench.api.arguments import listed, require_range, require_seed
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Dataset
from lowbench.store import database, mixes as registry
from lowbench.store.records import Design, Mix
from lowbench.studies import designs, leaks, standard_mixes
from lowbench.studies.mixing import Mixer

_MOST_RATIOS = 21


def mix(
    dataset: str,
    *,
    size: int = designs.SIZE,
    ratios: str | Iterable[str] = (),
    dusk: int = 0,
    by: str | None = None,
    validation: int | None = None,
    seed: int = 0,
    drop_overlap: bool = False,
    quiet: bool = False,
) -> list[Mix]:
    """Training lists of `size` images at each ratio, with balanced classes. The arguments are the command's."""
    require_range("The number of added images", dusk, 0, 1e9)
    with Reporter(quiet) as reporter, database.opened() as db:
        opened = opening.open_dataset(db, dataset, reporter)
        mixer, design, shares = planned(opened, size, listed(ratios), by, validation, seed, drop_overlap)
        return [each for each in made(db, opened, mixer, design, dusk, reporter) if each.share in shares]


def list_mixes(dataset: str) -> list[Mix]:
    with Reporter(quiet=True) as reporter, database.opened() as db:
        return registry.load(db, opening.open_dataset(db, dataset, reporter).name)


def planned(
    dataset: Dataset,
    size: int,
    ratios: list[str],
    by: str | None,
    validation: int | None,
    seed: int,
    drop_overlap: bool,
) -> tuple[Mixer, Design, list[int]]:
    """Also the shares that were asked for, which may be only some of the standard family's."""
    require_range("The size", size, 1, 1e9)
    require_range("The number of validation images", validation or 0, 0, 1e9)
    require_seed(seed)
    attribute, values = designs.choice(dataset, by)
    shares = designs.shares(ratios, values)
    require_range("The number of ratios", len(shares), 1, _MOST_RATIOS)
    train, held_out = leaks.training_split(dataset), dataset.split()
    if drop_overlap:
        train = leaks.without(train, held_out.samples)
    hint = "To leave them out of the mixes, add --drop-overlap."
    leaks.require_apart(train.title, train.samples, held_out.title, held_out.samples, hint)
    mixer = Mixer(train, attribute, values, seed)
    return mixer, mixer.design(size, shares, validation), shares


def made(db: Database, dataset: Dataset, mixer: Mixer, design: Design, added: int, reporter: Reporter) -> list[Mix]:
    def stored(number: int) -> list[Mix]:
        return [each for each in registry.load(db, dataset.name, mixer.family(design)) if each.added == number]

    if not (plain := stored(0)):
        reporter.status("Drawing the mixes")
        plain = mixer.draw(design)
    if not stored(added):
        registry.add(db, plain + (mixer.with_added(plain, added) if added else []))
    return stored(added)


def find(db: Database, dataset: Dataset, reference: str, reporter: Reporter) -> Mix:
    """By NAME, or NAME@ID where several have the name. A standard mix needs no `lowbench mix` first."""
    name, _, prefix = reference.partition("@")
    name = re.sub(r"(?<=[A-Za-z])\d(?!\d)", r"0\g<0>", name)  # `--ratio D100N0` makes D100N00
    if (
        not registry.load(db, dataset.name, name=name)
        and dataset.release
        and len(dataset.splits.get("train", ())) > designs.SIZE
    ):
        mixer, design, _ = planned(dataset, designs.SIZE, [], None, None, 0, drop_overlap=True)
        if mixer.family(design) == standard_mixes.FAMILY:
            made(db, dataset, mixer, design, round(designs.DUSK_SHARE * design.size) * ("+" in name), reporter)
    found = {each.id: each for each in registry.load(db, dataset.name, name=name) if each.id.startswith(prefix)}
    if not found:
        known = (each.name + f"@{each.id}" * bool(prefix) for each in registry.load(db, dataset.name))
        raise LowbenchError(f"{unknown('mix', reference, known)} Make some with: lowbench mix -d {dataset.name}")
    if len(found) > 1:
        lines = (
            f"  {m.name}@{m.id}  {len(m.images):,} images, seed {m.design.seed}, {len(m.design.shares)} ratios"
            for m in found.values()
        )
        raise LowbenchError("\n".join([f"'{reference}' fits {len(found)} mixes. Give one of these:", *lines]))
    return found.popitem()[1]
