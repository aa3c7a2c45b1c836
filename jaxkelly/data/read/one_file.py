"""One file as tables: its bytes, its sheets and their blocks."""

import lzma
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa

from jaxkelly.core.errors import InputError, within
from jaxkelly.data.read.blocks import Block, NoTableError, find_blocks
from jaxkelly.data.read.files import asset_name, read_bytes
from jaxkelly.data.read.grid import Grid, read_grids
from jaxkelly.data.read.layouts import Request
from jaxkelly.data.read.merge import join
from jaxkelly.data.read.names import clean
from jaxkelly.data.read.options import Source, spell
from jaxkelly.data.read.table import read_block
from jaxkelly.data.tables import listed

_LIBRARY_ERRORS = (lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException)


def read_file(path: Path, request: Request) -> list[tuple[Source, pd.DataFrame]]:
    """The table in a file, or in each sheet of a workbook. Errors name the file."""
    options, tables = request.options, []
    with within(path):
        sheets = _find_sheets(path, options.sheet)
        for sheet, (source, blocks) in sheets.items():
            is_named_by_file = len(sheets) == 1 and (options.sheet is None or request.has_many_files or not sheet)
            name = asset_name(path) if is_named_by_file else clean(sheet)
            table = join([(source, read_block(block, request, name, source)) for block in blocks], options.duplicates)
            if path.suffix.lower() == ".xls" and options.percent_returns and abs(table).median(axis=None) < 0.1:
                raise InputError("xls stores a cell displayed as 1.5% as 0.015, so the unit is unknown. Save as xlsx.")
            if source.is_compounded and not request.compounded_assets.isdisjoint(table):
                raise InputError(f"CRSP returns span several files. Concatenate them, or give {spell('returns')}.")
            source.series = list(table.columns)
            request.compounded_assets.update(source.series if source.is_compounded else ())
            source.notes = list(dict.fromkeys([f"The sheet is {sheet!r}."] * bool(sheet) + source.notes))
            tables.append((source, table))
        if len(tables) > 1 and any(source.layout != "per-ticker" for source, _ in tables):
            option = spell("sheet", "NAME")
            raise InputError(f"several sheets hold tables. Choose one with {option}, from {listed(list(sheets))}.")
    return tables


def grids_of(path: Path) -> dict[str, Grid]:
    """The cells of each sheet. A file that is no workbook has one, without a name."""
    try:
        return read_grids(read_bytes(path))
    except InputError:
        raise
    except (OSError, EOFError, KeyError, ValueError, SyntaxError, *_LIBRARY_ERRORS) as error:
        raise InputError(f"cannot be read ({getattr(error, 'strerror', None) or clean(str(error))[:200]}).") from None


def _find_sheets(path: Path, requested: str | None) -> dict[str, tuple[Source, list[Block]]]:
    """Find the blocks of the `requested` sheet, or else of each sheet that has a table."""
    all_grids, found = grids_of(path), {}
    failure = InputError(f"no sheet is named {requested!r}. There are {listed(list(all_grids))}.")
    grids = {name: grid for name, grid in all_grids.items() if name.casefold() in ("", (requested or name).casefold())}
    for sheet, grid in grids.items():
        source = Source(path)
        try:
            found[sheet] = source, find_blocks(grid, source)
        except NoTableError as error:
            failure = error
    found = {sheet: each for sheet, each in found.items() if each[1][0].date is not None} or found
    if not found:
        raise failure
    if others := [sheet for sheet in grids if sheet not in found]:
        next(iter(found.values()))[0].notes.append(f"Sheets without dated numbers: {listed(others)}.")
    return found
