"""Share shards among instances: evenly, and moving as few as can be. No I/O."""

from collections.abc import Mapping


def assign(shards: int, holdings: Mapping[str, Mapping[int, int]]) -> dict[str, list[int]]:
    """`holdings` gives each member's shards, with the number of its claim on each.

    A shard that is to move goes to nobody until its owner has let go, so that the owner can save it first.
    """
    claims = sorted((claim, member, shard) for member, held in holdings.items() for shard, claim in held.items())
    owners = {shard: member for _, member, shard in claims if shard < shards}
    own = {member: [shard for shard in sorted(owners) if owners[shard] == member] for member in sorted(holdings)}
    each, spare = divmod(shards, len(own))
    fullest_first = sorted(own, key=lambda member: -len(own[member]))
    shares = {member: each + (place < spare) for place, member in enumerate(fullest_first)}
    free = [shard for shard in range(shards) if shard not in owners]
    for member, share in shares.items():
        del own[member][share:]
        while free and len(own[member]) < share:
            own[member].append(free.pop(0))
    return own
