from .api.applying import apply as apply
from .api.bright_dark import study_bright_dark as study_bright_dark
from .api.comparing import (
    compare as compare,
    compare_to_baselines as compare_to_baselines,
    format_comparison as format_comparison,
    save_comparison as save_comparison,
)
from .api.datasets import (
    add_dataset as add_dataset,
    check_dataset as check_dataset,
    dataset_stats as dataset_stats,
    fetch_dataset as fetch_dataset,
    list_datasets as list_datasets,
)
from .api.day_night import study_day_night as study_day_night
from .api.deriving import bright_dataset as bright_dataset, darken_dataset as darken_dataset
from .api.exporting import export_dataset as export_dataset
from .api.features import study_features as study_features
from .api.leaderboards import leaderboard as leaderboard
from .api.mixing import list_mixes as list_mixes, mix as mix
from .api.plugins import check_plugins as check_plugins, list_plugins as list_plugins, new_plugin as new_plugin
from .api.running import Results as Results, run as run
from .api.runs import (
    export_run as export_run,
    get_run as get_run,
    list_runs as list_runs,
    remove_runs as remove_runs,
)
from .api.scoring import score as score
from .api.submitting import submit as submit, verify as verify
from .api.training import list_trained as list_trained, train as train
from .common.errors import LowbenchError as LowbenchError, NotReady as NotReady
from .plugin.context import Context as Context
from .plugin.hooks import hookimpl as hookimpl
from .plugin.outputs import Detections as Detections, Image as Image, Proposals as Proposals
from .plugin.specs import (
    Classifier as Classifier,
    ClassifyFn as ClassifyFn,
    Denoiser as Denoiser,
    DetectFn as DetectFn,
    Detector as Detector,
    Enhancer as Enhancer,
    ImageFn as ImageFn,
    ProposeFn as ProposeFn,
    Proposer as Proposer,
    Trainer as Trainer,
    TrainFn as TrainFn,
    Weights as Weights,
)
from .plugin.training import (
    Example as Example,
    Features as Features,
    Picture as Picture,
    Trained as Trained,
    Training as Training,
)
from .results.comparisons import Comparison as Comparison
from .store.records import Failure as Failure, Mix as Mix, Result as Result
