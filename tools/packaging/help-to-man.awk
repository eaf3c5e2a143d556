# Turns a --help text into a man page. The variables are name, section, purpose, related and version.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function begin(title) {
    if (title != heading)
        print ".SH " (heading = title)
    pause = ""
}

function indent_of(text) {
    return match(text, /[^ ]/) - 1
}

BEGIN {
    printf ".TH %s %s \"\" \"%s\"\n.nh\n.ad l\n", toupper(name), section, version
    print ".SH NAME\n" name " \\- " purpose
}

/^$/ {
    if (heading == "SYNOPSIS")
        begin("DESCRIPTION")
    else
        pause = ".PP\n"
    next
}

sub(/^usage: /, "") { begin("SYNOPSIS") }
sub(/^example: /, "") { begin("EXAMPLE") }
heading == "SYNOPSIS" || heading == "EXAMPLE" {
    sub(/^ +/, "")
    print escaped($0) "\n.br"
    next
}

/^Environment:$/ {
    begin("ENVIRONMENT")
    next
}

/^[^ ].*:$/ {
    begin("OPTIONS")
    print ".SS " escaped(substr($0, 1, length($0) - 1))
    grouped = 1
    next
}

# A term, two spaces or more, and its meaning.
/^  [^ ]/ {
    if (heading == "DESCRIPTION")
        begin($1 ~ /^-/ ? "OPTIONS" : "VERBS")
    else if (grouped && pause)
        print ".SS Others"
    term = substr($0, 3)
    meaning = ""
    if (match(term, /  +/)) {
        meaning = substr(term, RSTART + RLENGTH)
        term = substr(term, 1, RSTART - 1)
    }
    column = length($0) - length(meaning)
    print ".TP\n\\fB" escaped(term) "\\fR\n" escaped(meaning)
    pause = ""
    next
}

# What is indented beyond the meaning is a table within it.
/^ / {
    if (indent_of($0) > column)
        print ".nf\n" escaped(substr($0, column + 1)) "\n.fi"
    else
        print escaped(substr($0, indent_of($0) + 1))
    next
}

{
    if (heading != "DESCRIPTION")
        begin("NOTES")
    print pause escaped($0)
    pause = ""
}

END {
    gsub(/ /, ", ", related)
    print ".SH SEE ALSO\n" escaped(related) "\n.PP\nThe manual is in share/doc/mpireplay, under the same prefix as this page."
}
