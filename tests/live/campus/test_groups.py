import tallycam
from tallycam.attendance.schedule.lesson_edits import change_lesson
from tallycam.store.templates import load_gallery


def test_a_box_holds_and_marks_only_the_group_that_meets_there(campus):
    tallycam.add_to_group("C", "Lab A", ["ada", "bo", "cy"])
    change_lesson("C", campus.lesson, new_group="Lab A")
    campus.renew()
    with campus.replica.site.reading() as db:
        assert load_gallery(db, campus.replica.site.vault).people == ["ada", "bo", "cy"]
    campus.see(ada="present", bo="present", cy="absent")
    campus.deliver()
    for site in (campus.site, campus.replica.site):
        sheet = tallycam.sheet("C", campus.lesson.starts_at, site=site)
        assert (sheet.lesson.group, list(sheet.marks), sheet.having("absent")) == ("Lab A", ["ada", "bo", "cy"], ["cy"])
