"""The made-up conferences that seed.py enters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conference:
    organiser: str
    slug: str
    name: str
    first_day: str
    # The chair, then the reviewers.
    staff: tuple[str, ...]
    tracks: tuple[str, ...]
    rooms: tuple[str, ...]
    # Each title and its speakers.
    proposals: dict[str, str]


# Each conference's proposals end in these states, in this order.
STATES = [
    "confirmed",
    "submitted",
    "accepted",
    "confirmed",
    "rejected",
    "submitted",
    "confirmed",
    "accepted",
    "canceled",
    "submitted",
    "confirmed",
    "rejected",
    "accepted",
    "confirmed",
]

CONFERENCES = (
    Conference(
        "alder",
        "alder-data-days",
        "Alder Data Days",
        "2031-05-14",
        ("Maya Lindqvist", "Tomas Reyes", "Ingrid Solberg"),
        ("Databases", "Pipelines", "Analytics"),
        ("Main Hall", "Library"),
        {
            "Vacuum without tears": "Priya Raman",
            "A year of streaming joins": "Jonas Weber",
            "Dashboards that people read": "Amara Okafor, Luis Ortega",
            "Partitioning a 40 TB ledger": "Chen Wei",
            "Why our backfill took nine days": "Sofia Marchetti",
            "Forecasting with very little data": "Hannah Fischer",
            "Indexes from first principles": "Priya Raman",
            "Testing SQL like software": "Mateo Silva",
            "The cost of a null": "Yuki Tanaka",
            "Column stores on a laptop": "Olek Nowak",
            "Schema changes at noon": "Fatima Haddad, Jonas Weber",
            "Metrics nobody agreed on": "Ewan MacLeod",
            "Replication lag explained": "Zoë Laurent",
            "Lineage for small teams": "Ravi Menon",
        },
    ),
    Conference(
        "birch",
        "birch-design-week",
        "Birch Design Week",
        "2031-09-22",
        ("Noor Rahimi", "Felix Brandt", "Carmen Vidal"),
        ("Research", "Typography", "Accessibility"),
        ("Auditorium", "Studio 2"),
        {
            "Interviewing reluctant users": "Greta Holm",
            "Variable fonts in production": "Idris Bello",
            "Forms for shaky hands": "Marta Kowalska, Dev Patel",
            "Diary studies on a budget": "Leila Mansour",
            "Kerning is a team sport": "Oscar Lund",
            "Colour contrast beyond the ratio": "Nia Thompson",
            "What the support inbox knows": "Greta Holm",
            "Setting Arabic beside Latin": "Samir Khoury",
            "Captions as a design material": "Beatriz Costa",
            "Personas we had to retire": "Henrik Dahl",
            "Signage for a night hospital": "Aiko Mori",
            "Screen readers and charts": "Pavel Horák",
            # He speaks at two conferences, with one account.
            "Showing uncertainty honestly": "Ravi Menon",
        },
    ),
    Conference(
        "cedar",
        "cedar-growers-forum",
        "Cedar Growers Forum",
        "2032-02-03",
        ("Ruth Adeyemi", "Bram de Wit", "Elena Petrova"),
        ("Soil", "Water", "Markets"),
        ("Barn", "Glasshouse"),
        {
            "Cover crops on heavy clay": "Agnes Moreau",
            "Drip lines that survive winter": "Kofi Mensah",
            "Pricing a vegetable box": "Tessa Visser, Liam Byrne",
            "Compost at ten tonnes a week": "Rosa Jiménez",
            "Ponds as insurance": "Anders Berg",
            "Selling to school kitchens": "Mei Lin",
            "Five seasons without a plough": "Agnes Moreau",
            "Reading a moisture probe": "Tariq Aziz",
            "A co-operative cold store": "Sinead Walsh",
            "Counting earthworms": "Milos Jovanovic",
            "Harvesting rain from polytunnels": "Clara Neumann",
            "Market stalls in January": "Joel Whitaker",
        },
    ),
)
