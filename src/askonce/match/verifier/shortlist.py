"""The few distinct answers that a verifier chooses from, best first.

The learner's groups are ranked by their members' vote and by how near they are. Each group is shown
once, by its closest questions. Entries that the learner does not know come from the index.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from askonce.match.decision import Candidate, Candidates, Query
from askonce.match.learner.groups import Group, MemberId
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import TO_COSINE, Profile, products, profile_of
from askonce.match.learner.ranking import Ranking
from askonce.match.matcher import Matcher
from askonce.match.tuning import TUNING
from askonce.match.verifier.model import Choice

MOST_CHOICES = 5
_GROUPS_RANKED = 40  # answers given only once crowd around a question, and hide the larger groups
_GROUPS_READ = 10  # some have expired, or are vetoed
_MEMBERS_READ = 4
_WORDINGS_SHOWN = 2
_NEIGHBOURS = 8


class Offer(NamedTuple):
    """A choice, and the entry that is served if it is picked."""

    candidate: Candidate
    choice: Choice


class _Lead(NamedTuple):
    """An answer that may be offered."""

    score: float
    closeness: float
    wordings: list[bytes]  # of its entries, the closest first


@dataclass(slots=True)
class Shortlist:
    """The answers of one scope that may serve a question."""

    matcher: Matcher
    query: Query
    candidates: Candidates

    def offers(self) -> list[Offer]:
        """The best answers that no rule keeps from the question. None, unless one is close."""
        leads = self._leads()
        if not any(lead.closeness >= TUNING.close_choice for lead in leads[:_GROUPS_READ]):
            return []
        found = list(islice(self._read(leads), MOST_CHOICES))
        return [offer for _, offer in found] if any(close for close, _ in found) else []

    def rivals(self, picked: Offer, offers: list[Offer]) -> list[Offer]:
        """Answers that must be wrong if the picked one is right, and the closer the better.

        An FAQ's rows are distinct by its author's word. Any other close answer may be the picked
        one in other words, so only distant ones will do.
        """
        rows = [offer for offer in offers if offer.candidate.curated and offer is not picked]
        if rows and picked.candidate.curated:
            return rows
        distant = [lead for lead in self._leads() if lead.closeness < TUNING.distant_choice]
        others = (o for _, o in self._read(distant) if o.choice.answer != picked.choice.answer)
        return list(islice(others, MOST_CHOICES - 1))

    def _leads(self) -> list[_Lead]:
        pool, profile = self.matcher.pool(self.query), profile_of(self.query.question)
        ranked = self._of_groups(pool, profile) if pool else {}
        leads = list(ranked.values())
        for candidate in self.candidates.nearest(_NEIGHBOURS, 0.0):
            wording = candidate.question.wording
            if not (pool and pool.group_of(MemberId(self.query.scope, wording)) in ranked):
                row = profile_of(candidate.question).row
                closeness = products(profile.row[None], row[None]).item() * TO_COSINE
                score = closeness + TUNING.choice_curated_bonus * candidate.curated
                leads.append(_Lead(score, closeness, [wording]))
        return sorted(leads, reverse=True)

    def _of_groups(self, pool: Pool, profile: Profile) -> dict[Group, _Lead]:
        scope, leads = self.query.scope, {}
        with pool.lock:
            near = pool.groups.near(profile.row, scope, _GROUPS_RANKED)
            votes = Ranking(pool.groups, [*near], profile, 0.0).votes if near else {}
            for group in (group for group in near if scope in group.scopes):
                nearness = products(profile.row[None], group.rows)[0] * TO_COSINE
                order = (-nearness).argsort().tolist()
                ids = (group.ids[at] for at in order if not group.members[at].picked)
                wordings = [each.wording for each in ids if each.scope == scope][:_MEMBERS_READ]
                closeness = float(nearness.max())
                score = votes[group] + (near[group] + closeness) / 2
                score += TUNING.choice_size_weight * math.log(len(group))
                score += TUNING.choice_curated_bonus * bool(group.curated)
                leads[group] = _Lead(score, closeness, wordings)
        return leads

    def _read(self, leads: list[_Lead]) -> Iterator[tuple[bool, Offer]]:
        """Each distinct answer's offer, and whether it is close. It takes one trip to the store."""
        leads = leads[:_GROUPS_READ]
        found = self.candidates.worded(list(chain.from_iterable(lead.wordings for lead in leads)))
        live = {each.question.wording: each for each in found}
        answers = set()
        for lead in leads:
            offer = self._offer([live[wording] for wording in lead.wordings if wording in live])
            if offer and offer.choice.answer not in answers:
                answers.add(offer.choice.answer)
                yield lead.closeness >= TUNING.close_choice, offer

    def _offer(self, members: list[Candidate]) -> Offer | None:
        """One answer's offer, by its closest usable member. A veto on a closer one rules it out."""
        for candidate in members:
            if self.matcher.check_vetoes(self.query, candidate):
                return None
            answer = candidate.comparable()
            if isinstance(answer, str) and not self.matcher.check_context(self.query, candidate):
                others = [each.question.text for each in members if each is not candidate]
                shown = tuple(others[: _WORDINGS_SHOWN - 1])
                return Offer(candidate, Choice(candidate.question.text, answer, shown))
        return None
