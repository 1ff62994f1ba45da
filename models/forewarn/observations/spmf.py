"""SPMF's format for sequences: a line each, with -1 after each itemset and -2 at the end."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.durations import SECOND
from forewarn.observations.cells import Rejection
from forewarn.observations.decoded import Decoded
from forewarn.observations.layout import Layout
from forewarn.observations.mapping import decode_table


def decode_spmf(content: bytes) -> Decoded:
    """A sequence's entity is its line number, and its itemsets are a second apart. Places are lines."""
    lines = pc.utf8_trim_whitespace(pa.array(content.decode("utf-8-sig").splitlines(), pa.string()))
    # Comments and metadata start with #, % or @.
    numbers = np.flatnonzero(pc.match_substring_regex(lines, "^[^#%@]").to_numpy(zero_copy_only=False))
    words = pc.utf8_split_whitespace(lines.take(numbers))
    tokens, line = words.flatten(), numbers[pc.list_parent_indices(words).to_numpy()] + 1
    is_item, is_gap, is_end = (
        pc.match_substring_regex(tokens, form).to_numpy(zero_copy_only=False) for form in ("^[0-9]+$", "^-1$", "^-2$")
    )
    is_last = np.diff(line, append=-1) != 0
    gaps = np.cumsum(is_gap) - is_gap
    itemset = gaps - gaps[np.searchsorted(line, line)]
    columns = [pa.array(itemset[is_item] * SECOND, pa.timestamp("us")), pa.array(line[is_item]), tokens.filter(is_item)]
    decoded = decode_table(pa.table(columns, ["time", "entity", "event"]), Layout()).placed_at(line[is_item])
    wrong = line[~(is_item | is_gap | (is_end & is_last))].tolist()
    why = Rejection("syntax", "not a sequence of whole numbers, with -1 after each itemset and -2 at its end.")
    return decoded._replace(rejections=decoded.rejections | dict.fromkeys(wrong, why))
