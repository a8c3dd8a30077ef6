"""Made-up ISD records."""


def isd_record(
    time="202001011454",
    *,
    extra="",
    remarks="",
    wind="00515",
    position="+40000-105000",
    kind="FM-15",
    site="72000012345",
):
    """A fixed-width line at 1,500 m and -2.5 °C. `wind` is tenths of m/s and a quality code."""
    rest = (f"ADD{extra}" if extra else "") + (f"REMMET{len(remarks):03d}{remarks}" if remarks else "")
    fixed = f"{site}{time}7{position}{kind:<5}+1500KXYZ V0302705N{wind}220005MN0160935N5-00255-00675101345"
    return f"{len(rest):04d}{fixed}{rest}\n"
