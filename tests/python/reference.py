"""The networks, targets, losses and optimisers again, in PyTorch, from the papers."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F  # noqa: N812

ACTIONS = 6


@dataclass
class Net:
    convs: list  # (filters, kernel, stride)
    hidden: list
    side: int = 84
    frames: int = 4
    atoms: int = 1
    dueling: bool = False
    streams: bool = False
    noisy: bool = False
    same_padding: bool = False
    shared_bias: bool = False
    conv_gradient_scale: float = 1

    def shapes(self):
        shapes, channels, side = [], self.frames, self.side
        for filters, kernel, stride in self.convs:
            shapes += [(filters, channels, kernel, kernel), (filters,)]
            side = math.ceil(side / stride) if self.same_padding else (side - kernel) // stride + 1
            channels = filters
        inputs = channels * side * side
        widths = [*self.hidden, (ACTIONS + self.dueling) * self.atoms]
        if self.streams:
            widths[-2] *= 2
        for units in widths:
            shapes += [(units, inputs), (units,)]
            inputs = units
        return shapes + (shapes[2 * len(self.convs) :] if self.noisy else [])

    def split(self, flat):
        parts = flat.split([math.prod(shape) for shape in self.shapes()])
        return [part.view(shape) for part, shape in zip(parts, self.shapes(), strict=True)]

    def layers(self, flat, noise):
        """Each layer's weight and bias. `noise` gives a layer's input and output factors."""
        tensors = self.split(flat)
        count = len(self.convs) + len(self.hidden) + 1
        for layer in range(count):
            weight, bias = tensors[2 * layer : 2 * layer + 2]
            if self.noisy and layer >= len(self.convs):
                first = 2 * (count + layer - len(self.convs))
                inputs, outputs = noise(layer)
                weight = weight + tensors[first] * torch.outer(outputs, inputs)
                bias = bias + tensors[first + 1] * outputs
            yield weight, bias

    def convolve(self, layer, x, weight, bias):
        _, kernel, stride = self.convs[layer]
        if self.same_padding:
            total = max(kernel - (x.shape[-1] % stride or stride), 0)
            x = F.pad(x, [total // 2, total - total // 2] * 2)
        return F.conv2d(x, weight, bias, stride=stride)

    def __call__(self, flat, x, noise, masks=None, rounding=0):
        """Returns [state, action, atom]."""
        *hidden, (head, head_bias) = self.layers(flat, noise)
        for layer, (weight, bias) in enumerate(hidden):
            if layer < len(self.convs):
                x = self.convolve(layer, x, weight, bias)
            else:
                x = F.linear(x.flatten(1), weight, bias)
            x = x.relu() if masks is None else our_relu(x, masks[layer], rounding)
            if layer == len(self.convs) - 1 and x.requires_grad:
                x.register_hook(lambda gradient: gradient * self.conv_gradient_scale)

        x = x.flatten(1)
        if self.shared_bias:
            # One bias, whose gradient each of its copies receives.
            head_bias = head_bias.detach() + (head_bias.sum() - head_bias.sum().detach())
        if self.streams:
            cut, half = ACTIONS * self.atoms, x.shape[1] // 2
            parts = x[:, :half] @ head[:cut, :half].T, x[:, half:] @ head[cut:, half:].T
            out = torch.cat(parts, 1) + head_bias
        else:
            out = F.linear(x, head, head_bias)
        out = out.view(len(x), -1, self.atoms)
        if self.dueling:
            return out[:, -1:] + out[:, :-1] - out[:, :-1].mean(1, keepdim=True)
        return out


def our_relu(x, mask, rounding):
    """A value within rounding of 0 may fall on either side, so take the side that we did."""
    mask = mask.view(x.movedim(1, -1).shape).movedim(-1, 1)
    assert (x[mask != (x > 0)].abs() < rounding).all()
    return x * mask


# A loss takes the chosen action's atoms, and a target: (reward, discount, next Q, next atoms).
class Squared:
    def q(self, atoms):
        return atoms.mean(-1)

    def __call__(self, atoms, reward, discount, value, _next_atoms):
        return (atoms[:, 0] - reward - discount * value) ** 2 / 2


class Huber(Squared):
    def __call__(self, atoms, reward, discount, value, _next_atoms):
        return F.huber_loss(atoms[:, 0], reward + discount * value, "none")


class Quantile(Squared):
    def __call__(self, atoms, reward, discount, _value, next_atoms):
        count = atoms.shape[1]
        error = (reward[:, None] + discount[:, None] * next_atoms)[:, None] - atoms[:, :, None]
        levels = (torch.arange(count, dtype=torch.float64)[:, None] + 0.5) / count
        huber = F.huber_loss(error, torch.zeros_like(error), "none")
        return ((levels - (error < 0).double()).abs() * huber).mean(2).sum(1)


class Categorical:
    def __init__(self, low=-10, high=10, atoms=51):
        self.support = torch.linspace(low, high, atoms, dtype=torch.float64)
        self.low, self.high, self.step = low, high, (high - low) / (atoms - 1)

    def q(self, atoms):
        return atoms.softmax(-1) @ self.support

    def __call__(self, atoms, reward, discount, _value, next_atoms):
        moved = (reward[:, None] + discount[:, None] * self.support).clamp(self.low, self.high)
        shares = (1 - (moved[:, None] - self.support[:, None]).abs() / self.step).clamp(0, 1)
        masses = (shares * next_atoms.softmax(-1)[:, None]).sum(2)
        return F.cross_entropy(atoms, masses, reduction="none")


class HlGauss(Categorical):
    def __call__(self, atoms, reward, discount, value, _next_atoms):
        target = (reward + discount * value).clamp(self.low, self.high)
        edges = torch.cat([self.support, self.support[-1:] + self.step]) - self.step / 2
        masses = torch.special.ndtr((edges - target[:, None]) / (0.75 * self.step)).diff()
        return F.cross_entropy(atoms, masses / masses.sum(1, keepdim=True), reduction="none")


def bootstrap(rule, loss, actions, reward, discount, target, next_online, next_target):
    """Returns the reward, the next state's value, and the next action's atoms."""
    rows = range(len(actions))
    next_q = loss.q(next_target)
    chosen = (loss.q(next_online) if rule == "double" else next_q).argmax(1)
    value = next_q[rows, chosen]
    if rule == "munchausen":
        alpha, tau = 0.9, 0.03
        bonus = (tau * (loss.q(target) / tau).log_softmax(1)[rows, actions]).clamp(-1, 0)
        log_pi = (next_q / tau).log_softmax(1)
        soft_value = (log_pi.exp() * (next_q - tau * log_pi)).sum(1)
        reward = reward + alpha * bonus + discount * (soft_value - value)
    return reward, value, next_target[rows, chosen]


class RMSProp(torch.optim.Optimizer):
    """With epsilon under the root, where PyTorch's own has it outside."""

    def __init__(self, parameters, decay, eps, centered):
        super().__init__(parameters, {"lr": 0})
        self.decay, self.eps, self.centered = decay, eps, centered
        self.mean = self.square = 0

    def step(self):
        (group,) = self.param_groups
        (weights,) = group["params"]
        self.mean = self.decay * self.mean + (1 - self.decay) * weights.grad
        self.square = self.decay * self.square + (1 - self.decay) * weights.grad**2
        variance = self.square - self.mean**2 if self.centered else self.square
        weights.data -= group["lr"] * weights.grad / torch.sqrt(variance + self.eps)
