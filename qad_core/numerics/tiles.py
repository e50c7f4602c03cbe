"""The two vector operations of a search for nearest rows, written for LLVM directly.

numba's own loops would keep their running sums in memory, which is several times slower.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # numba's annotations count the typing context as an argument

TILE = 32  # rows whose distances are summed together
TOGETHER = 4  # queries that share one pass over a tile
MOST_KEPT = 16

_INDEX, _LANE = ir.IntType(64), ir.IntType(32)


@intrinsic
def tile_distances(_: Any, tile: Any, queries: Any, which: Any, out: Any) -> Any:
    """Fill (TOGETHER, TILE) squared distances from `queries[which]` to a (columns, TILE) tile.

    Each is summed in the order of the columns, whichever queries come together.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tile, queries, which, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, args, strict=True)
        )
        vector, width = ir.VectorType(ir.FloatType(), TILE), builder.extract_value(tile.shape, 0)
        numbers = (builder.load(builder.gep(which.data, [_INDEX(i)])) for i in range(TOGETHER))
        starts = [builder.gep(queries.data, [builder.mul(number, width)]) for number in numbers]
        sums = [cgutils.alloca_once_value(builder, vector([0.0] * TILE)) for _ in starts]
        with cgutils.for_range(builder, width) as loop:
            line = builder.load(_vector_at(builder, tile.data, vector, loop.index), align=4)
            for start, total in zip(starts, sums, strict=True):
                value = builder.load(builder.gep(start, [loop.index]))
                gap = builder.fsub(line, _spread(builder, value, TILE))
                square = builder.fmul(gap, gap, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), square, flags=("contract",)), total)
        for i, total in enumerate(sums):
            place = _vector_at(builder, out.data, vector, _INDEX(i))
            builder.store(builder.load(total), place, align=4)
        return context.get_dummy_value()

    return types.none(tile, queries, which, out), generate


@intrinsic
def keep_least(_: Any, kept: Any, n_wanted: Any, distances: Any, first: Any) -> Any:
    """Merge a tile's distances into the MOST_KEPT sorted keys, of which `n_wanted` matter.

    A key is a distance's bits above its row's number, which counts from `first`. The bits of
    floats that are not negative sort as the floats do.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kept, distances = (
            context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 2)
        )
        keys, bits = (
            ir.VectorType(_INDEX, MOST_KEPT),
            builder.bitcast(distances, _LANE.as_pointer()),
        )
        last = builder.load(builder.gep(kept, [builder.sub(args[1], _INDEX(1))]))
        bound = _spread(builder, builder.trunc(builder.lshr(last, _INDEX(32)), _LANE), TILE)
        found = builder.load(_vector_at(builder, bits, bound.type, _INDEX(0)), align=4)
        nearer = builder.bitcast(builder.icmp_signed("<", found, bound), ir.IntType(TILE))
        place, left = (
            _vector_at(builder, kept, keys, _INDEX(0)),
            cgutils.alloca_once_value(builder, nearer),
        )
        best = cgutils.alloca_once_value(builder, builder.load(place, align=8))
        with cgutils.for_range(builder, builder.ctpop(nearer)):
            mask, before = builder.load(left), builder.load(best)
            builder.store(builder.and_(mask, builder.sub(mask, mask.type(1))), left)
            lane = builder.zext(builder.cttz(mask, ir.IntType(1)(1)), _INDEX)
            high = builder.zext(builder.load(builder.gep(bits, [lane])), _INDEX)
            key = builder.or_(builder.shl(high, _INDEX(32)), builder.add(args[3], lane))
            # Each slot takes the median of its own key, the one before it and the new one.
            order = ir.VectorType(_LANE, MOST_KEPT)([MOST_KEPT, *range(MOST_KEPT - 1)])
            shifted = builder.shuffle_vector(before, keys(None), order)
            entering = _extreme(builder, ">", shifted, _spread(builder, key, MOST_KEPT))
            builder.store(_extreme(builder, "<", before, entering), best)
        builder.store(builder.load(best), place, align=8)
        return context.get_dummy_value()

    return types.none(kept, types.int64, distances, types.int64), generate


def _vector_at(builder: Any, data: Any, vector: Any, number: Any) -> Any:
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [number])


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, lanes)(None))


def _extreme(builder: Any, comparison: str, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed(comparison, first, second), first, second)
