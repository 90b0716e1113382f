"""Where each page lies below the site's folder."""

from lowbench.store.records import Board


def of_run(run: str) -> str:
    return f"runs/{run}.html"


def of_board(board: Board) -> str:
    return f"boards/{board.id}.html"


def of_gallery(run: str) -> str:
    return f"gallery/{run}.html"
