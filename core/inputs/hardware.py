"""The models and GPUs, by the few numbers that decide a step's time and the KV pool's size."""

from dataclasses import dataclass

BYTES_PER_PARAMETER = 2
USABLE_BYTES_PER_GB = 900_000_000  # Servers leave a tenth of the memory for activations.
PCIE_GB_S = 16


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
    is_quantised: bool = False  # Whether its config says that its weights are stored narrow.
    file: str = ""  # The name of its config, if it is no built-in. It is never opened again.

    def __str__(self) -> str:
        return self.file or self.label

    @property
    def weight_bytes(self) -> int:
        return BYTES_PER_PARAMETER * self.parameters

    @property
    def kv_bytes_per_token(self) -> int:
        """A key and a value of two bytes an element, in every layer."""
        return 4 * self.layers * self.kv_heads * self.head_size


@dataclass(frozen=True)
class Gpu:
    label: str
    memory_gb: int
    bandwidth_gb_s: int
    peak_tflop_s: float
    link_gb_s: int = PCIE_GB_S  # To another GPU, each way.
    has_fp8: bool = True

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
}

GPUS = {
    "a100": Gpu("A100", 80, 2000, 312, link_gb_s=300, has_fp8=False),
    "a100-40gb": Gpu("A100 40 GB", 40, 1555, 312, link_gb_s=300, has_fp8=False),
    "h100": Gpu("H100", 80, 3350, 989, link_gb_s=450),
    "h200": Gpu("H200", 141, 4800, 989, link_gb_s=450),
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
    def weight_bytes(self) -> int:
        return self.model.weight_bytes * self.weight_bits // 16

    @property
    def kv_bytes_per_token(self) -> int:
        """A GPU holds at least one whole KV head, so with too few heads they are copied."""
        heads = self.model.kv_heads
        return self.model.kv_bytes_per_token // heads * max(heads, self.gpus) * self.kv_bits // 16

    @property
    def bytes_per_ns(self) -> float:
        return self.gpus * self.gpu.bytes_per_ns

    @property
    def flops_per_ns(self) -> float:
        """4-bit weights are widened again to be multiplied, so only FP8 is any faster."""
        in_fp8 = self.weight_bits == 8 and self.gpu.has_fp8
        return self.gpus * self.gpu.flops_per_ns * (2 if in_fp8 else 1)

    @property
    def base_step_ns(self) -> int:
        """One read of the weights: the unit of traffic that is written in steps."""
        return round(self.weight_bytes / self.bytes_per_ns)

    @property
    def ridge_tokens(self) -> float:
        """So many tokens' arithmetic takes as long as one read of the weights."""
        return self.flops_per_ns / self.bytes_per_ns * self.weight_bits / 16

    def pool_blocks(self, block_size: int) -> int:
        """How many blocks fit beside the weights; 0 if the model leaves no room."""
        spare_bytes = self.gpus * self.gpu.memory_gb * USABLE_BYTES_PER_GB - self.weight_bytes
        return max(0, spare_bytes // (self.kv_bytes_per_token * block_size))
