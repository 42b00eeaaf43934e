"""Conservative Q-learning: the usual error, and a penalty on the values of actions not taken."""

import numpy as np
import torch

import dqn


def conservative(batch: dqn.Batch) -> np.ndarray:
    q = torch.tensor(batch.q, requires_grad=True)
    taken = q[range(len(q)), batch.actions]
    target = torch.tensor(batch.rewards + batch.discounts * batch.next_target_q.max(1))
    loss = (taken - target) ** 2 / 2 + 0.05 * (q.logsumexp(1) - taken)
    (gradient,) = torch.autograd.grad(loss.mean(), q)
    return np.asarray(gradient)


run = dqn.train(
    "catch", loss=conservative, seed=1, steps=20_000, warmup_steps=1000, epsilon_decay_steps=10_000
)
print(dqn.evaluate(run.policy, episodes=100).mean)
