"""The made-up organizations that seed.py enters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Organization:
    name: str
    # The first is its owner.
    members: tuple[str, ...]
    # Each repository's issues, as title and text. Every third one is closed.
    repositories: dict[str, dict[str, str]]


ORGANIZATIONS = (
    Organization(
        "alder",
        ("maya", "tomas"),
        {
            "storefront": {
                "Basket empties on sign-in": "Add two items as a guest, then sign in: both go.",
                "Add gift cards": "Customers ask for them before every holiday.",
                "Wrong VAT on receipts": "Books are charged at 20% instead of 5%.",
                "Photos load slowly on phones": "The product page sends 6 MB of images.",
                "Discount codes ignore their end date": "WINTER10 still works in April.",
                "Show delivery dates at checkout": "The courier's API has an estimate.",
                "Newsletter box covers the pay button": "Only on screens under 400 pixels.",
            },
            "warehouse": {
                "Scanner drops Wi-Fi": "It happens in aisle 14, behind the steel racks.",
                "Count stock weekly": "The monthly count finds errors too late.",
                "Labels print upside down": "Since the printer's firmware update.",
                "Pick lists skip the top shelf": "Bins above level 5 are sorted last.",
                "Returns need a reason code": "We cannot tell damage from a wrong size.",
            },
        },
    ),
    Organization(
        "birch",
        ("noor", "felix"),
        {
            "payroll": {
                "Overtime is rounded down": "A shift of 7 h 50 min is paid as 7 h.",
                "Export to the bank": "The bank wants the new XML format from June.",
                "Payslips lack a date": "The footer has the period but no day of payment.",
                "Leavers are paid a full month": "Two people who left on the 9th were overpaid.",
                "Pension rate is hard-coded": "It rises to 6% next year.",
                "Holiday balance goes negative": "Half days are counted twice.",
                "Send payslips as PDF": "Some staff cannot open the web view.",
            },
            "intranet": {
                "Search finds nothing": "The index has not been rebuilt since the move.",
                "Retire the old wiki": "About 40 pages are still read each month.",
                "Room bookings overlap": "Two teams had the boardroom on Tuesday.",
                "Staff photos are stretched": "Portraits are forced into a square.",
                "Canteen menu is a week behind": "The feed is cached for too long.",
            },
        },
    ),
)
