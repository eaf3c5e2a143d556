# Makes a Markdown table of those lines of `rows` that have the given fate. Functions share a line of it if they
# have the same topic and forms, or the same reason.

$2 == fate {
    names[++count] = substr($1, 5)
    form[names[count]] = $3
    comment[names[count]] = $4
}

# Takes `other` as a form of `name`, if there is such a function and both or neither have a large-count twin.
function folds(name, other, wanted) {
    if (!(other in form) || form[other] != wanted || ((name "_c") in form) != ((other "_c") in form))
        return 0
    folded[other] = 1
    return 1
}

function nonblocking_form(name,    lowered, inner) {
    lowered = tolower(substr(name, 1, 1)) substr(name, 2)
    inner = name
    if (folds(name, "I" lowered, "nonblocking"))
        return "`I…`"
    if (folds(name, "R" lowered, "nonblocking"))
        return "`R…`"
    return sub(/_/, "_i", inner) && folds(name, inner, "nonblocking") ? "`…_i…`" : ""
}

function other_forms(name,    large, persistent) {
    large = (name "_c") in form ? "`…_c`" : ""
    if (large)
        folded[name "_c"] = 1
    persistent = folds(name, name "_init", "persistent") ? "`…_init`" : ""
    return large " | " nonblocking_form(name) " | " persistent
}

END {
    for (i = 1; fate == "replayed" && i <= count; i++)
        forms[names[i]] = other_forms(names[i])
    for (i = 1; i <= count; i++) {
        name = names[i]
        key = comment[name] SUBSEP forms[name]
        if (name in folded)
            continue
        if (!(key in listed))
            firsts[++lines] = name
        listed[key] = listed[key] " `" name "`"
    }
    if (fate == "replayed")
        print "| Topic | Functions | Large-count | Nonblocking | Persistent |\n|---|---|---|---|---|"
    else
        print "| Functions | Why |\n|---|---|"
    for (i = 1; i <= lines; i++) {
        text = comment[firsts[i]]
        functions = listed[text, forms[firsts[i]]]
        topic = text == comment[firsts[i - 1]] ? "" : substr(text, 1, length(text) - 1)
        line = fate == "replayed" ? topic " |" functions " | " forms[firsts[i]] : functions " | " text
        line = "| " line " |"
        gsub(/  +/, " ", line)
        print line
    }
}
