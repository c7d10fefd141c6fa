#!/usr/bin/env python3
"""The survey's commonest routines through mpi4py, with buffers and with objects.

It times as timer.h does, but cannot tell how the cores lay.
"""

import statistics
import sys
from collections.abc import Callable

from mpi4py import MPI

Step = Callable[[], object]
BATCHES, FIRST_CALLS, BATCH_SECONDS = 5, 10, 0.003
WORLD = MPI.COMM_WORLD
RANK, RANKS = WORLD.rank, WORLD.size
PEER = RANK ^ 1
ONLY = sys.argv[1] if len(sys.argv) > 1 else ""


def batch(steps: tuple[Step, ...], calls: int) -> float:
    WORLD.Barrier()
    start = MPI.Wtime()
    for _ in range(calls):
        for step in steps:
            step()
    return float(WORLD.allreduce(MPI.Wtime() - start, MPI.MAX))


def timed(name: str, size: int, *steps: Step) -> None:
    if ONLY not in name:
        return
    calls = FIRST_CALLS
    batch(steps, calls)
    while batch(steps, calls) < BATCH_SECONDS:
        calls *= 2
    seconds = statistics.median(batch(steps, calls) for _ in range(BATCHES))
    if RANK == 0:
        print(f"{name} {size} {1e6 * seconds / calls:.4g}")


def ping_pong(send: Step, receive: Step) -> tuple[Step, Step]:
    return (send, receive) if RANK < PEER else (receive, send)


def buffers(size: int) -> None:
    out, into = (memoryview(bytearray(size)).cast("d") for _ in range(2))
    all_out, all_into = (memoryview(bytearray(size * RANKS)).cast("d") for _ in range(2))
    # Each sends on what it has just received, so the data is fresh.
    timed("Send", size, *ping_pong(lambda: WORLD.Send(out, PEER), lambda: WORLD.Recv(out, PEER)))
    timed("Sendrecv", size, lambda: WORLD.Sendrecv(out, PEER, 0, into, PEER))
    timed("Waitall", size, lambda: MPI.Request.Waitall([WORLD.Irecv(into, PEER), WORLD.Isend(out, PEER)]))
    timed("Bcast", size, lambda: WORLD.Bcast(out, 0), lambda: WORLD.Bcast(out, 1))
    timed("Allreduce", size, lambda: WORLD.Allreduce(MPI.IN_PLACE, out))
    timed("Iallreduce", size, lambda: WORLD.Iallreduce(MPI.IN_PLACE, out).Wait())
    timed("Allgather", size, lambda: WORLD.Allgather(out, all_into))
    timed("Alltoall", size, lambda: WORLD.Alltoall(all_out, all_into))
    timed("Scatter_Gather", size, lambda: WORLD.Scatter(all_out, into), lambda: WORLD.Gather(into, all_out))
    window = MPI.Win.Create(into, comm=WORLD)
    window.Fence()
    timed("Put_Fence", size, lambda: window.Put(out, PEER), lambda: window.Fence())
    window.Free()


def objects(size: int) -> None:
    value = {"step": 1, "data": bytes(size)}
    timed("send", size, *ping_pong(lambda: WORLD.send(value, PEER), lambda: WORLD.recv(source=PEER)))
    timed("send_any_source", size, *ping_pong(lambda: WORLD.send(value, PEER), WORLD.recv))
    timed("sendrecv", size, lambda: WORLD.sendrecv(value, PEER, source=PEER))
    timed("bcast", size, lambda: WORLD.bcast(value, 0), lambda: WORLD.bcast(value, 1))
    timed("allgather", size, lambda: WORLD.allgather(value))
    timed("scatter_gather", size, lambda: WORLD.gather(WORLD.scatter([value] * RANKS)))


def main() -> None:
    if RANKS % 2:
        sys.exit("survey takes an even number of ranks")
    for size in (24, 12000, 400000):
        buffers(size)
        objects(size)
    timed("allreduce", 1, lambda: WORLD.allreduce(1.5))
    timed("Barrier", 0, WORLD.Barrier)
    timed("Iprobe", 0, lambda: WORLD.Iprobe(tag=7))
    timed("Get_rank", 0, WORLD.Get_rank)
    timed("Dup_Free", 0, lambda: WORLD.Dup().Free())
    timed("Split_Free", 0, lambda: WORLD.Split(0, -RANK).Free())


if __name__ == "__main__":
    main()
