CREATE TABLE datasets (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL,
    slices TEXT, -- the path of a CSV file
    home TEXT NOT NULL, -- where this database lay then, to find the data after a project has moved as a whole
    partial INTEGER NOT NULL
);

-- Splits that came from the user's lists.
CREATE TABLE splits (
    dataset TEXT NOT NULL,
    name TEXT NOT NULL,
    images TEXT NOT NULL, -- JSON: the names
    UNIQUE (dataset, name)
);

-- What the user has said that a model was trained on.
CREATE TABLE declarations (
    model TEXT PRIMARY KEY, -- sha256 of its identity, or its name if its predictions were made elsewhere
    trained_on TEXT NOT NULL -- JSON: DATASET or DATASET/SPLIT
);

CREATE TABLE mixes (
    dataset TEXT NOT NULL,
    family TEXT NOT NULL, -- a digest of the training labels and the design
    name TEXT NOT NULL,
    added INTEGER NOT NULL, -- dawn/dusk images
    id TEXT NOT NULL, -- a digest of the lists
    record TEXT NOT NULL, -- JSON
    UNIQUE (dataset, family, name, added)
);

CREATE TABLE trained (
    key TEXT NOT NULL, -- a digest of the recipe, the images and the seed, which names its folder
    name TEXT PRIMARY KEY,
    record TEXT NOT NULL -- JSON
);

CREATE TABLE hardware (
    id INTEGER PRIMARY KEY,
    description TEXT NOT NULL UNIQUE
);

CREATE TABLE pipelines (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE, -- sha256 of the definition
    definition TEXT NOT NULL -- JSON: each stage's identity, the decoding rule, seed, device type, precision
);

-- The record. Everything else derives from these rows.
CREATE TABLE predictions (
    pipeline INTEGER NOT NULL REFERENCES pipelines (id),
    image TEXT NOT NULL, -- sha256 of the file, or of all the files that the pipeline reads for it
    hardware INTEGER NOT NULL REFERENCES hardware (id),
    seconds TEXT NOT NULL, -- JSON: decoding, then each stage
    psnr REAL, -- of the detector's input against the original, on a darkened dataset
    ssim REAL,
    count INTEGER NOT NULL,
    names TEXT NOT NULL, -- JSON: the distinct labels
    labels BLOB NOT NULL, -- little-endian uint32 for each box, an index into names
    boxes BLOB NOT NULL, -- little-endian float64: x, y, width and height for each box
    scores BLOB NOT NULL, -- likewise
    UNIQUE (pipeline, image)
);

CREATE TABLE boards (
    id TEXT PRIMARY KEY,
    dataset TEXT NOT NULL,
    split TEXT NOT NULL,
    split_digest TEXT NOT NULL,
    images INTEGER NOT NULL,
    classes TEXT NOT NULL,
    task TEXT NOT NULL,
    protocol TEXT NOT NULL,
    demo INTEGER NOT NULL,
    partial INTEGER NOT NULL,
    release TEXT
);

CREATE TABLE image_sets (
    digest TEXT PRIMARY KEY,
    images TEXT NOT NULL -- JSON: for each image, its name and its value in predictions.image
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    board TEXT NOT NULL REFERENCES boards (id),
    pipeline INTEGER NOT NULL REFERENCES pipelines (id),
    image_set TEXT NOT NULL REFERENCES image_sets (digest),
    pixels TEXT, -- a digest of the images; null for predictions that were made elsewhere
    entry TEXT NOT NULL, -- shared by runs that differ only in the content of code, weights or libraries
    control TEXT, -- the same model's run on raw images
    origin TEXT NOT NULL, -- JSON: the trainer, mix and seed, or null
    limited INTEGER NOT NULL,
    enhancer TEXT,
    denoiser TEXT,
    model TEXT NOT NULL,
    stages TEXT NOT NULL,
    mapping TEXT NOT NULL, -- JSON: the model's label -> the dataset's class
    unnamed_classes TEXT NOT NULL,
    timings TEXT NOT NULL,
    diagnosis TEXT NOT NULL, -- JSON: kinds of error, precision-recall curves, and how crowded the images are
    score_threshold REAL NOT NULL, -- for precision, recall, F1 and the true-negative rate
    scored_with TEXT NOT NULL, -- a digest of the slices and the scoring rules, to tell when to score again
    trained_on TEXT NOT NULL,
    trained_on_images INTEGER NOT NULL, -- how many of the run's images that covers
    created TEXT NOT NULL,
    sequence INTEGER NOT NULL -- rises each time that the run is asked for
);
CREATE INDEX runs_by_entry ON runs (board, entry, sequence);

CREATE TABLE scores (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    slice TEXT NOT NULL, -- 'all', or such as 'light=Low'
    images INTEGER NOT NULL,
    objects INTEGER NOT NULL,
    metrics TEXT NOT NULL,
    intervals TEXT NOT NULL,
    classes TEXT NOT NULL,
    curves TEXT NOT NULL,
    UNIQUE (run, slice)
);

-- Runs on one board share their resampling weights, so a paired interval needs only these.
CREATE TABLE resamples (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    packed BLOB NOT NULL
);

CREATE TABLE failures (
    time TEXT NOT NULL,
    plugin TEXT,
    image TEXT,
    reason TEXT NOT NULL,
    log TEXT,
    pipelines TEXT NOT NULL
);

-- A board ranks the newest version of each entry, among the runs that saw the same pixels as its newest run.
CREATE VIEW run_status AS
SELECT runs.id AS run, CASE
    WHEN limited THEN 'limited'
    WHEN sequence < (
        SELECT max(sequence) FROM runs AS other
        WHERE other.board = runs.board AND other.entry = runs.entry AND NOT other.limited
    ) OR pixels != (
        SELECT pixels FROM runs AS other
        WHERE other.board = runs.board AND NOT other.limited AND other.pixels IS NOT NULL
        ORDER BY sequence DESC LIMIT 1
    ) THEN 'superseded'
    WHEN trained_on_images THEN 'trained-on-split'
    ELSE 'ranked'
END AS status
FROM runs;

CREATE VIEW slice_scores AS
SELECT
    runs.id AS run, runs.name, board, dataset, split, demo, partial, protocol, status,
    json_extract(origin, '$.mix') AS mix, slice, scores.images, objects,
    json_extract(metrics, '$.ap') AS ap,
    json_extract(metrics, '$.ap50') AS ap50,
    json_extract(metrics, '$.ap75') AS ap75,
    json_extract(metrics, '$.ap_small') AS ap_small,
    json_extract(metrics, '$.ap_medium') AS ap_medium,
    json_extract(metrics, '$.ap_large') AS ap_large,
    json_extract(metrics, '$.ar100') AS ar100,
    json_extract(metrics, '$.detection_rate') AS detection_rate,
    json_extract(metrics, '$.balanced_accuracy') AS balanced_accuracy,
    json_extract(intervals, '$.ap.se') AS ap_se,
    json_extract(intervals, '$.ap50.se') AS ap50_se
FROM scores
JOIN runs ON runs.id = scores.run
JOIN boards ON boards.id = runs.board
JOIN run_status ON run_status.run = runs.id;

CREATE VIEW leaderboard AS
SELECT
    dataset, split, demo, partial, protocol, board, run, name, mix, images,
    ap, ap50, ap75, ap_small, ap_medium, ap_large, ar100, detection_rate, balanced_accuracy
FROM slice_scores
WHERE slice = 'all' AND status = 'ranked'
ORDER BY dataset, split, board, ap DESC, ap50 DESC, detection_rate DESC, balanced_accuracy DESC;

CREATE VIEW class_scores AS
SELECT
    runs.id AS run, runs.name, dataset, split, slice, each.key AS class,
    json_extract(each.value, '$.objects') AS objects,
    json_extract(each.value, '$.detections') AS detections,
    json_extract(each.value, '$.metrics.ap') AS ap,
    json_extract(each.value, '$.metrics.ap50') AS ap50,
    json_extract(each.value, '$.metrics.ap75') AS ap75
FROM scores
JOIN runs ON runs.id = scores.run
JOIN boards ON boards.id = runs.board
JOIN json_each(scores.classes) AS each;

CREATE VIEW stage_times AS
SELECT
    runs.id AS run, runs.name,
    json_extract(each.value, '$.stage') AS stage,
    json_extract(each.value, '$.hardware') AS hardware,
    json_extract(each.value, '$.images') AS images,
    json_extract(each.value, '$.seconds') AS seconds_per_image
FROM runs
JOIN json_each(runs.timings) AS each;
