"""Which page of the manual each of the app's pages links to."""

_TEMPLATES_BY_HELP = {
    "teachers/taking-the-roll": ("today", "lesson", "courses", "course"),
    "teachers/checking-in": ("code_screen",),
    "teachers/reports": ("reports", "report"),
    "registrars/rosters": ("roster",),
    "registrars/portraits": ("enrol",),
    "registrars/timetables": ("timetable",),
    "registrars/groups": ("groups",),
    "registrars/leave": ("leave", "closures"),
    "registrars/switching": ("catch_up",),
    "registrars/student-pages": ("students",),
    "registrars/moodle": ("moodle", "moodle_course", "moodle_roster"),
    "registrars/open-registers": ("registers",),
    "registrars/people": ("people", "person", "leavers", "retention"),
    "engineers/counting": ("studies", "study"),
    "engineers/reviewing": ("study_gallery",),
    "engineers/auditing": ("study_audit",),
    "engineers/client-files": ("study_details",),
    "engineers/live-counts": ("counter",),
    "administrators/accounts": ("account", "settings"),
    "administrators/cameras": ("cameras", "camera_form"),
    "administrators/mail": ("mail",),
    "reference/models": ("models",),
    "troubleshooting": ("error",),
}
HELP_URLS = {template: f"/help/{page}.html" for page, templates in _TEMPLATES_BY_HELP.items() for template in templates}


def find_help_url(template: str) -> str:
    return HELP_URLS.get(template, "/help/")
