"""The ability to be searched with a policy's table, and so without torch."""

from abc import ABC, abstractmethod

from openlm.core.anytime import Answer, Prepared
from openlm.core.keys import Keys
from openlm.core.problem import Record
from openlm.kernels.weights import KernelWeights


class Tabled(ABC):
    """Tests hold it to the answers that the problem's task gives with the policy's network."""

    @abstractmethod
    def encoded(self, record: Record) -> object: ...

    @abstractmethod
    def search(self, prepared: Prepared, weights: KernelWeights, key: Keys) -> Answer:
        """Run the tries in the CPU kernel, and verify them."""
