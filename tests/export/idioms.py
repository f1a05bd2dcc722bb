"""The layers, and the ways of writing `forward`, that people's networks have. All take (4, 21) windows."""

from tests.export.agreement import Net, nn, seasoned, torch

F = nn.functional
SHAPE = (4, 21)


def calls(function):
    return Net(lambda _, x: function(x))


def parameter(*shape):
    return nn.Parameter(torch.randn(shape, generator=torch.Generator().manual_seed(0)))


def squeeze_and_excite(self, x):
    n, c, _ = x.size()
    return x * self.fc(self.pool(x).view(n, c)).view(n, c, 1).expand_as(x)


def efficient_channel_attention(self, x):
    return x * self.conv(x.mean(-1, keepdim=True).transpose(-1, -2)).transpose(-1, -2).sigmoid()


def spatial_attention(self, x):
    largest, _ = torch.max(x, dim=1, keepdim=True)
    return x * torch.sigmoid(self.conv(torch.cat([torch.mean(x, dim=1, keepdim=True), largest], dim=1)))


def soft_threshold(x):
    excess = x.abs() - torch.flatten(F.adaptive_avg_pool1d(x.abs(), 1), 1).unsqueeze(2)
    return torch.mul(torch.sign(x), torch.max(excess, excess - excess))


def selective_kernel(self, x):
    branches = torch.stack([self.narrow(x), self.wide(x)], dim=1)
    shares = self.fc(branches.sum(1).mean(-1)).view(-1, 2, 4, 1).softmax(1)
    return (branches * shares).sum(dim=1)


def shuffle(x):
    n, c, length = x.shape
    return x.view(n, 2, c // 2, length).transpose(1, 2).contiguous().view(n, -1, length)


def computed_filters(self, x):
    self.filters = torch.sin(torch.linspace(0, 1, 5) * self.frequency).view(3, 4, 5)
    return F.conv1d(x, self.filters, padding=2)


def residual_in_place(self, x):
    y = self.conv(x)
    y += x
    y *= 2
    return F.relu(y, inplace=True)


def overwritten_before_its_second_use(self, x):
    y = self.conv(x)
    flat = y.view(len(y), -1)
    return self.relu(y).flatten(1) + flat


def assigned_slices(x):
    out = torch.zeros(x.size(0), 6, x.size(2), device=x.device)
    out[:, :4] = x
    out[:, 4] = x[:, 0] * 2
    out[:, 1:3, 5:] += 1
    return out


def assigned_by_mask(x):
    y = x.clone()
    y[y < 0] = 0.5
    return y


def in_place_on_a_view(x):
    y = x * 2
    y.transpose(1, 2).relu_()
    y[:, 1].tanh_()
    return y


def accumulated(x):
    total = torch.zeros_like(x[:, 0])
    for channel in x.unbind(1):
        total += channel * channel
    return total


def each_sensor_alone(self, x):
    n, c, length = x.shape
    return self.branch(x.reshape(n * c, 1, length)).reshape(n, c, -1).mean(1)


def zero_channels(x):
    return torch.cat([x, torch.zeros(x.size(0), 2, x.size(2))], 1)


def idioms():
    def conv(*arguments, **options):
        return nn.Conv1d(4, 4, *arguments, **options)

    table = {
        # Layers
        "conv": nn.Conv1d(4, 6, 5, stride=2, padding=3, dilation=2, groups=2, bias=False),
        "depthwise": nn.Conv1d(4, 8, 3, groups=4),
        "same_even_dilated": conv(4, padding="same", dilation=3),
        **{mode: conv(4, padding=2, padding_mode=mode) for mode in ("reflect", "replicate", "circular")},
        "transposed_conv": nn.ConvTranspose1d(4, 6, 4, stride=3, padding=1, output_padding=2, groups=2),
        "linear_over_time": nn.Linear(21, 5),
        "linear_over_channels": Net(lambda s, x: s.fc(x.permute(0, 2, 1)), fc=nn.Linear(4, 5)),
        "batch_norm": nn.BatchNorm1d(4),
        "batch_norm_flat": nn.Sequential(nn.Flatten(), nn.BatchNorm1d(84)),
        "layer_norm": nn.LayerNorm(21),
        "layer_norm_two_axes": nn.LayerNorm([4, 21]),
        "group_norm": nn.GroupNorm(2, 4),
        "instance_norm": nn.InstanceNorm1d(4, affine=True),
        "instance_norm_tracked": nn.InstanceNorm1d(4, track_running_stats=True),
        "max_pool": nn.MaxPool1d(3, 2, 1, dilation=2),
        "max_pool_ceil": nn.MaxPool1d(2, ceil_mode=True),
        "avg_pool": nn.AvgPool1d(3, 2, 1),
        "avg_pool_without_padding": nn.AvgPool1d(4, 3, 2, ceil_mode=True, count_include_pad=False),
        "avg_pool_ceil": nn.AvgPool1d(4, 4, 1, ceil_mode=True),
        "global_pools": calls(lambda x: F.adaptive_avg_pool1d(x, 1) + F.adaptive_max_pool1d(x, 1)),
        "pool_over_the_whole_length": calls(lambda x: F.avg_pool1d(x, 21) + F.max_pool1d(x, 21)),
        "adaptive_even": calls(lambda x: F.adaptive_avg_pool1d(x, 7) + F.adaptive_max_pool1d(x, 7)),
        "adaptive_avg_uneven": nn.AdaptiveAvgPool1d(4),
        "adaptive_max_uneven": nn.AdaptiveMaxPool1d(4),
        "upsample": nn.Upsample(scale_factor=2),
        "upsample_uneven": nn.Upsample(size=50),
        "upsample_linear": nn.Upsample(scale_factor=2, mode="linear"),
        "upsample_aligned": nn.Upsample(size=30, mode="linear", align_corners=True),
        "dropouts": nn.Sequential(conv(1), nn.Dropout(), nn.Dropout1d(), nn.AlphaDropout(), nn.Identity()),
        # Activations, over a range that reaches their bends
        **{
            repr(layer): nn.Sequential(calls(lambda x: 4 * x), layer)
            for layer in (
                *(nn.ReLU(True), nn.LeakyReLU(0.2), nn.PReLU(), nn.PReLU(4), nn.RReLU(), nn.ReLU6()),
                *(nn.ELU(0.7), nn.SELU(), nn.CELU(0.5), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish()),
                *(nn.Tanh(), nn.Sigmoid(), nn.LogSigmoid(), nn.Softplus(), nn.Softplus(2), nn.Softsign()),
                *(nn.Hardtanh(), nn.Hardsigmoid(), nn.Hardswish(), nn.Softshrink(), nn.Hardshrink()),
                *(nn.Tanhshrink(), nn.GLU(1), nn.Softmax(1), nn.LogSoftmax(-1)),
            )
        },
        # Arithmetic
        "numbers": calls(lambda x: (1 - x) / 3 + 2 / (1 + x**2) - (-x) * 0.5),
        "powers": calls(lambda x: x.pow(3) + (x.abs() + 1).sqrt() + torch.rsqrt(x * x + 1) + 2**x),
        "logarithms": calls(lambda x: torch.log1p(x.abs()) + torch.log10(x.exp() + 1)),
        "extremes": calls(lambda x: torch.maximum(x, x[:, :1]) - torch.minimum(x, x[..., :1])),
        "clamps": calls(lambda x: x.clamp(min=0.1) + x.clamp(max=0.3) + x.clamp(-1, 1)),
        "both_sides_broadcast": calls(lambda x: x.mean(1, keepdim=True) * x.mean(2, keepdim=True)),
        "reductions": calls(lambda x: x.amax((1, 2)) + x.min(2)[0].sum(1) + x.mean([1, 2])),
        "standardised": calls(lambda x: (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6)),
        "variance": calls(lambda x: x.var(1, unbiased=False)),
        "normalize": calls(lambda x: F.normalize(x.flatten(1)) + x.flatten(1).norm(1, 1, keepdim=True)),
        "masks": calls(
            lambda x: torch.where(x > 0.5, x, 0.1 * x) + (x <= 0).float() + x.masked_fill(x < -1, 3)
        ),
        "moments": calls(lambda x: torch.mul(*torch.std_mean(x, 2)) + torch.mul(*torch.var_mean(x, 2))),
        "log_sum_exp": calls(lambda x: torch.lerp(x, x * x, 0.3).logsumexp(2)),
        "threshold": nn.Threshold(0.1, 0.1),
        "assigned_by_mask": calls(assigned_by_mask),
        "unfold": calls(lambda x: x.unfold(2, 4, 3).amax(-1)),
        "logic": calls(lambda x: x * (((x > 0) & ~(x >= 1)) | (x < -1)).float()),
        "parameters": Net(
            lambda s, x: x * s.gain + s.shift.tanh(), gain=parameter(4, 1), shift=parameter(21)
        ),
        "constant_matrices": Net(
            lambda s, x: s.left @ x @ s.right, left=parameter(3, 4), right=parameter(21, 2)
        ),
        "constant_vector": Net(lambda s, x: x @ s.weight, weight=parameter(21)),
        "pooling_by_weights": calls(lambda x: torch.bmm(x, x.mean(1).softmax(-1).unsqueeze(2)).squeeze(2)),
        "learned_token": Net(
            lambda s, x: torch.cat([s.token.expand(x.shape[0], -1, -1), x], 2), token=parameter(1, 4, 1)
        ),
        # Moving values
        "view_by_size": Net(lambda s, x: s.fc(x.view(x.size(0), -1)), fc=nn.Linear(84, 3)),
        "view_by_features": Net(lambda s, x: s.fc(x.view(-1, 84)), fc=nn.Linear(84, 3)),
        "bare_squeeze": Net(lambda s, x: s.fc(F.adaptive_avg_pool1d(x, 1).squeeze()), fc=nn.Linear(4, 3)),
        "squeeze_after_view": calls(lambda x: x.view(x.size(0), -1, 1).squeeze(-1)),
        "regression": Net(lambda s, x: s.fc(x.flatten(1)).squeeze(-1), fc=nn.Linear(84, 1)),
        "batch_second": calls(lambda x: x.permute(2, 0, 1)[-1]),
        "slices": calls(lambda x: x[:, 1:3, 2:-3:2] + x[:, -1, None, :8]),
        "chomp": Net(lambda s, x: s.conv(x)[:, :, :-4].contiguous(), conv=conv(3, padding=4, dilation=2)),
        "listed_channels": calls(lambda x: x[:, [3, 0, 0]]),
        "flip_and_roll": calls(lambda x: x.flip(-1) + x.roll(3, 2)),
        "chunk": calls(lambda x: x.chunk(2, 1)[0] * x.chunk(2, 1)[1]),
        "split": calls(lambda x: torch.cat(x.split([5, 16], 2)[::-1], 2)),
        "pads": calls(lambda x: F.pad(F.pad(x, (2, -3, 1, 1), value=0.5), (0, 2))),
        "repeat": calls(lambda x: x[:, :1].repeat(1, 3, 2)),
        "repeat_interleave": calls(lambda x: x.repeat_interleave(2, dim=2)),
        "shuffle": calls(shuffle),
        "channel_shuffle": nn.ChannelShuffle(2),
        "zero_channels": calls(zero_channels),
        "casts": calls(lambda x: x.float().detach().clone().type_as(x) + 1),
        # Blocks
        "squeeze_and_excite": Net(
            squeeze_and_excite, pool=nn.AdaptiveAvgPool1d(1), fc=nn.Sequential(nn.Linear(4, 4), nn.Sigmoid())
        ),
        "efficient_channel_attention": Net(efficient_channel_attention, conv=nn.Conv1d(1, 1, 3, padding=1)),
        "spatial_attention": Net(spatial_attention, conv=nn.Conv1d(2, 1, 7, padding=3)),
        "soft_threshold": calls(soft_threshold),
        "selective_kernel": Net(
            selective_kernel, narrow=conv(1), wide=conv(5, padding=2), fc=nn.Linear(4, 8)
        ),
        "inception": Net(
            lambda s, x: torch.cat([branch(x) for branch in s.branches], 1),
            branches=nn.ModuleList([conv(1), conv(5, padding=2), nn.MaxPool1d(3, 1, 1)]),
        ),
        "shared_module": Net(lambda s, x: s.conv(s.conv(x).relu()), conv=conv(3)),
        "computed_filters": Net(computed_filters, frequency=parameter(12, 1)),
        "each_sensor_alone": Net(
            each_sensor_alone,
            branch=nn.Sequential(
                nn.Conv1d(1, 3, 5),
                nn.BatchNorm1d(3),
                nn.PReLU(3),
                nn.MaxPool1d(2),
                nn.Flatten(),
                nn.Linear(24, 2),
            ),
        ),
        # In place
        "residual_in_place": Net(residual_in_place, conv=conv(1)),
        "overwritten_before_its_second_use": Net(
            overwritten_before_its_second_use, conv=conv(1), relu=nn.ReLU(True)
        ),
        "assigned_slices": calls(assigned_slices),
        "in_place_on_a_view": calls(in_place_on_a_view),
        "accumulated": calls(accumulated),
    }
    return {name: seasoned(module) for name, module in table.items()}


IDIOMS = idioms()
