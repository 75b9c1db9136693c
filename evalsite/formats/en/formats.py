"""Django's English dates put the month first, which most readers of English would misread."""

DATE_FORMAT = "j F Y"
DATETIME_FORMAT = "j M Y, H:i"
MONTH_DAY_FORMAT = "j F"
SHORT_DATE_FORMAT = "Y-m-d"
