"""The models and GPUs, by the few numbers that decide a step's time and the KV pool's size."""

import math
from dataclasses import dataclass

USABLE_BYTES_PER_GB = 900_000_000  # Servers leave a tenth of the memory for activations.
PCIE_GB_S = 16
# By a weight's bits. At 4, each group of 128 also has a scale and a zero point.
BYTES_PER_WEIGHT = {16: 2, 8: 1, 4: 0.5 + 2.5 / 128}
MXFP4_BYTES = 17 / 32
RIDGE_ROUNDS = 30  # Fewer tokens read fewer experts, so the ridge is found by going round.


@dataclass(frozen=True)
class Model:
    label: str
    parameters: int
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int  # The most tokens that it takes in one request, prompt and answer together.
    is_tied: bool = False  # Whether the embedding and the output layer are one matrix.
    weight_bits: int = 16  # As it is published.
    is_mxfp4: bool = False  # Whether 4 bits narrow only its experts.
    experts: int = 0  # In each layer that has any,
    experts_per_token: int = 0  # and how many of them a token takes.
    expert_parameters: int = 0  # Of those in all layers. A shared expert counts as none.
    latent: int = 0  # With latent attention, the numbers that a layer caches for a token.
    window: int = 0  # The tokens that a layer with a sliding window looks back over,
    window_layers: int = 0  # and how many such layers there are.
    file: str = ""  # The name of its config, if it is no built-in. It is never opened again.

    def __str__(self) -> str:
        return self.file or self.label

    @property
    def active_parameters(self) -> int:
        """Those that take part in one token."""
        unused = self.experts - self.experts_per_token
        return self.parameters - self.expert_parameters * unused // (self.experts or 1)

    @property
    def embedding_parameters(self) -> int:
        """Of the embedding and the output layer."""
        return self.vocabulary * self.hidden * (1 if self.is_tied else 2)

    @property
    def unread_share(self) -> float:
        """The chance that one token does not take a given expert."""
        return 1 - self.experts_per_token / (self.experts or 1)

    def mean_experts_read(self, tokens: float) -> float:
        """How many a step of so many tokens reads in each layer."""
        return float(self.experts * (1 - self.unread_share**tokens))

    def experts_read(self, tokens: float) -> str:
        return f"{self.mean_experts_read(tokens):,.0f} of {self.experts:,} experts"


@dataclass(frozen=True)
class Gpu:
    label: str
    memory_gb: float
    bandwidth_gb_s: float
    peak_tflop_s: float
    link_gb_s: int = PCIE_GB_S  # To another GPU, each way.
    has_fp8: bool = True
    has_fp4: bool = False

    @property
    def bytes_per_ns(self) -> float:
        return self.bandwidth_gb_s

    @property
    def flops_per_ns(self) -> float:
        return self.peak_tflop_s * 1000


MODELS = {
    "llama-3-8b": Model("Llama 3 8B", 8_030_261_248, 32, 4096, 32, 8, 128, 128_256, 8192),
    "llama-3-70b": Model("Llama 3 70B", 70_553_706_496, 80, 8192, 64, 8, 128, 128_256, 8192),
    "llama-2-7b": Model("Llama 2 7B", 6_738_415_616, 32, 4096, 32, 32, 128, 32_000, 4096),
    "mistral-7b": Model("Mistral 7B", 7_241_732_096, 32, 4096, 32, 8, 128, 32_000, 32_768),
    "qwen2.5-7b": Model("Qwen2.5 7B", 7_615_616_512, 28, 3584, 28, 4, 128, 152_064, 32_768),
    "qwen3-32b": Model("Qwen3 32B", 32_762_123_264, 64, 5120, 64, 8, 128, 151_936, 40_960),
    "qwen3-30b-a3b": Model(
        "Qwen3 30B-A3B", 30_532_122_624, 48, 2048, 32, 4, 128, 151_936, 40_960,
        experts=128, experts_per_token=8, expert_parameters=28_991_029_248,
    ),
    "gpt-oss-120b": Model(
        "gpt-oss 120B", 116_829_156_672, 36, 2880, 64, 8, 64, 201_088, 131_072,
        weight_bits=4, is_mxfp4=True, window=128, window_layers=18,
        experts=128, experts_per_token=4, expert_parameters=114_701_598_720,
    ),
    "deepseek-v3": Model(
        "DeepSeek V3", 671_026_419_200, 61, 7168, 128, 128, 160, 129_280, 163_840,
        weight_bits=8, latent=576,
        experts=256, experts_per_token=8, expert_parameters=653_908_770_816,
    ),
}  # fmt: skip

GPUS = {
    "a100": Gpu("A100", 80, 2000, 312, link_gb_s=300, has_fp8=False),
    "a100-40gb": Gpu("A100 40 GB", 40, 1555, 312, link_gb_s=300, has_fp8=False),
    "h100": Gpu("H100", 80, 3350, 989, link_gb_s=450),
    "h100-pcie": Gpu("H100 PCIe", 80, 2000, 756.5),
    "h200": Gpu("H200", 141, 4800, 989, link_gb_s=450),
    "b200": Gpu("B200", 180, 7700, 2250, link_gb_s=900, has_fp4=True),
    "a30": Gpu("A30", 24, 933, 165, has_fp8=False),
    "l4": Gpu("L4", 24, 300, 121),
    "l40s": Gpu("L40S", 48, 864, 362),
    "rtx-4090": Gpu("RTX 4090", 24, 1008, 165.2),
    "rtx-pro-6000": Gpu("RTX PRO 6000 Server", 96, 1597, 467.8),
    "mi300x": Gpu("MI300X", 192, 5300, 1307, link_gb_s=448),
}


@dataclass(frozen=True)
class Deployment:
    """A model on its GPUs. Sizes and speeds are those of all the GPUs together."""

    model: Model
    gpu: Gpu
    gpus: int = 1
    weight_bits: int = 16
    kv_bits: int = 16

    @property
    def model_label(self) -> str:
        widths = ((self.weight_bits, "weights"), (self.kv_bits, "KV cache"))
        narrow = ", ".join(f"{bits}-bit {what}" for bits, what in widths if bits < 16)
        return f"{self.model.label} ({narrow})" if narrow else self.model.label

    @property
    def gpu_label(self) -> str:
        return f"{self.gpus} × {self.gpu.label}" if self.gpus > 1 else self.gpu.label

    @property
    def expert_bytes(self) -> int:
        width = MXFP4_BYTES if self._is_mxfp4 else BYTES_PER_WEIGHT[self.weight_bits]
        return round(self.model.expert_parameters * width)

    @property
    def weight_bytes(self) -> int:
        """The embedding, the output layer and the norms stay at 16 bits."""
        model, width = self.model, BYTES_PER_WEIGHT[16 if self._is_mxfp4 else self.weight_bits]
        wide = model.embedding_parameters + (2 * model.layers + 1) * model.hidden
        others = model.parameters - wide - model.expert_parameters
        return 2 * wide + round(others * width) + self.expert_bytes

    @property
    def _is_mxfp4(self) -> bool:
        return self.model.is_mxfp4 and self.weight_bits == 4

    def bytes_read(self, tokens: float) -> float:
        """Of the weights, in a step of so many tokens. An expert that none takes is not read."""
        return float(self.weight_bytes - self.expert_bytes * self.model.unread_share**tokens)

    @property
    def kv_bytes_per_token(self) -> int:
        """A GPU holds at least one whole KV head, or all of a latent, so those may be copied."""
        model = self.model
        numbers = model.latent * self.gpus or 2 * max(model.kv_heads, self.gpus) * model.head_size
        return model.layers * numbers * self.kv_bits // 8

    @property
    def bytes_per_ns(self) -> float:
        return self.gpus * self.gpu.bytes_per_ns

    @property
    def flops_per_ns(self) -> float:
        """A GPU widens weights that are narrower than it can multiply, which gains nothing."""
        gains = {8: 2 * self.gpu.has_fp8, 4: 4 * self.gpu.has_fp4}
        return self.gpus * self.gpu.flops_per_ns * (gains.get(self.weight_bits) or 1)

    @property
    def base_step_ns(self) -> int:
        """One token's read of the weights: the unit of traffic that is written in steps."""
        return round(self.bytes_read(1) / self.bytes_per_ns)

    @property
    def ridge_tokens(self) -> float:
        """So many tokens' arithmetic takes as long as their read of the weights."""
        tokens, balance = math.inf, self.flops_per_ns / self.bytes_per_ns
        for _ in range(RIDGE_ROUNDS if self.model.experts else 1):
            tokens = balance * (self.bytes_read(tokens) / (2 * self.model.active_parameters))
        return tokens

    def pool_blocks(self, block_size: int) -> int:
        """How many blocks fit beside the weights; 0 if the model leaves no room."""
        spare_bytes = self.gpus * self.gpu.memory_gb * USABLE_BYTES_PER_GB - self.weight_bytes
        return max(0, int(spare_bytes // (self.kv_bytes_per_token * block_size)))
