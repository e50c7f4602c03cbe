"""One side's search between rounds: its chains, and its best design of each size."""

from collections.abc import Sequence
from dataclasses import replace

from qad_core.discovery.climbing import Climb, Climbed, Rated, SearchRows
from qad_core.discovery.designs import Design
from qad_core.discovery.moves import DesignSpace
from qad_core.discovery.spec import SearchSpec

_DRAWN_SHARE = 0.6  # of a new chain's candidates


class Population:
    def __init__(
        self, space: DesignSpace, search: SearchSpec, starts: Sequence[Design] = ()
    ) -> None:
        self.space, self.starts, self._search = space, tuple(starts), search
        self.chains: list[Rated] = []  # the fittest first
        self.by_size: dict[int, Rated] = {}

    def climbs(self, number: int, rows: SearchRows, candidates: int) -> list[Climb]:
        """Share out a round's candidates. The last climb only scores the kept designs anew."""
        n_chains = min(self._search.chains, candidates)
        climbs = []
        for chain in range(n_chains):
            steps = (candidates + chain) // n_chains
            seed = f"{self._search.seed} {number} {chain}"
            space, starts = self._origin(number, chain, n_chains)
            draws = 0 if starts else max(round(_DRAWN_SHARE * steps), 1)
            if self._search.strategy == "random":
                starts, draws = (), steps
            climbs.append(Climb(space, rows, starts, draws, steps - draws, seed))
        kept = self.finalists()
        return climbs + [Climb(self.space, rows, kept)] * bool(kept)

    def record(self, done: Sequence[Climbed]) -> None:
        """Every score of a round is on the same rows, so earlier rounds' scores are dropped."""
        heads = {each.best[0].design: each.best[0] for each in done}
        self.chains = sorted(heads.values(), key=lambda rated: -rated.fitness)
        found = sorted((rated for each in done for rated in each.best), key=lambda r: r.fitness)
        self.by_size = {self.space.size(rated.design): rated for rated in found}

    def finalists(self) -> tuple[Design, ...]:
        """Return the designs that are kept, the fittest first."""
        rated = (*self.chains[: self._search.chains], *self.by_size.values())
        return tuple(dict.fromkeys([*(each.design for each in rated), *self.starts]))

    def _origin(
        self, number: int, chain: int, n_chains: int
    ) -> tuple[DesignSpace, tuple[Design, ...]]:
        """Say where a chain may go, and where it starts. Without a start, it is a new one."""
        if not number:
            return self.space, self.starts[
                chain :: (n_chains + 1) // 2
            ] if 2 * chain < n_chains else ()
        # Half of the chains start anew while the columns are still being found, and then fewer.
        going_on = max(n_chains // 2 if number < 5 else n_chains * 3 // 4, 1)
        if chain < going_on:
            return self.space, (self.chains[chain % len(self.chains)].design,)
        if number < 5 or (number + chain) % 2:
            return self.space, ()
        # The others improve a smaller design without letting it grow, which fills in the front.
        sizes = sorted(
            size for size in self.by_size if size <= self.space.size(self.chains[0].design)
        )
        design = self.by_size[sizes[(number + chain) // 2 % len(sizes)]].design
        most = design.two_qubit_gates if self.space.quantum else self.space.most_two_qubit
        return replace(self.space, most_two_qubit=most), (design,)
