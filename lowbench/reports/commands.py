"""The command that makes a run again."""

import shlex

from lowbench.store.records import Result


def reproducing(result: Result, split: str | None = None) -> str:
    """`split` stands in for the board's, as a file that lists its images does."""
    board, definition = result.board, result.definition
    if board.task == "classification":
        bright, _, dark = board.dataset.partition("+")
        return shlex.join(["lowbench", "study", "bright-dark", "-d", dark, "--bright", bright])
    options = [("-d", board.dataset), ("--split", split or board.split)]
    whole_names = [name for name in board.classes if "," in name]  # `--only-classes` could not tell these apart
    options.append(("--only-classes", "all" if whole_names and board.classes[1:] else ",".join(board.classes)))
    if board.task == "detection" or result.made_elsewhere:
        options.append(("--protocol", board.protocol))
    if result.made_elsewhere:
        words, options = ["score", "PREDICTIONS"], [*options, ("--name", result.name)]
    else:
        kinds = [stage.kind for stage in definition.stages[:-1]]
        words = ["run", *["--denoise-first"] * (kinds == ["denoiser", "enhancer"])]
        kinds.append("proposer" if board.task == "proposal" else "detector")
        options += [(f"--{kind}", stage.label) for kind, stage in zip(kinds, result.stages, strict=True)]
        options += dict.fromkeys(("--plugin", stage.plugin) for stage in result.stages if stage.plugin)
        options += [("--seed", str(definition.seed))] * bool(definition.seed)
        options += [("--precision", definition.precision)] * (definition.precision != "float32")
        options.append(("--device", definition.device))
    return shlex.join(["lowbench", *words, *(word for option in options for word in option)])
