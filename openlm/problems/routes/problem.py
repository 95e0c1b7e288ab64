"""Reading routing instances, and reading, checking and writing their answers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from openlm.core.abilities import FileFormat
from openlm.core.anytime import AnswerFiles, Judgement, as_cost
from openlm.core.errors import InputError
from openlm.core.problem import Line, Problem, Record
from openlm.files.sources import Source
from openlm.problems.routes import files, solutions
from openlm.problems.routes.instance import RoutingInstance


class RoutingProblem(Problem, FileFormat, AnswerFiles):
    is_tour: ClassVar[bool]

    def parse(self, source: Source) -> Iterator[Record]:
        instance = files.read_instance(source, self.is_tour)
        yield Record(source.id, instance.size**2, instance, kind=instance.size)

    def adopt(self, value: object) -> RoutingInstance:
        if not isinstance(value, Mapping):
            raise InputError(
                f"task={self.name} takes a file, or a dictionary as vrplib.read_instance gives it, "
                f'such as {{"node_coord": points, ...}}, not a {type(value).__name__}'
            )
        return files.instance_of(value, self.is_tour)

    def read_answer(self, source: Source) -> Line:
        return solutions.read_solution(source)

    def answer_text(self, line: Line, suffix: str) -> str:
        is_tsplib = self.is_tour and suffix == ".tour"
        write = solutions.tour_text if is_tsplib else solutions.solution_text
        return write(solutions.routes_in(line), line["cost"])

    def judge(self, record: Record, answer: object) -> Judgement:
        routes = solutions.routes_in(answer)
        fault = record.data.fault_of(routes)
        return Judgement(fault, None if fault else as_cost(record.data.cost_of(routes)))

    def starting_from(self, record: Record, answer: object) -> Record:
        if fault := self.judge(record, answer).fault:
            raise InputError(f"the start is no solution of {record.id}: {fault}")
        routes = [route for route in solutions.routes_in(answer) if route]
        return replace(record, data=replace(record.data, start=routes))
