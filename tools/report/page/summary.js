// The parts that are text: verdict, findings, stacks and circumstances.

const BLAME_WORDS = {application: 'Application at fault', library: 'Library at fault', unknown: 'Fault unknown'};

function showHeader(facts) {
    const {run} = facts, [failure] = facts.failures;
    const findings = facts.findings.shown.length + facts.findings.more;
    const ifClean = `No failure shows${facts.running ? ' so far' : ''}` +
        (findings ? `, but see the ${findings === 1 ? 'finding' : formatCount(findings, 'finding')}` : '');
    document.title = `${facts.verdict}: ${facts.name}`;
    byId('subject').textContent = `${facts.replay ? 'A replay' : run.program || 'A run'}, recorded in ${facts.name}`;
    byId('verdict').textContent = facts.verdict;
    byId('verdict').classList.add(facts.verdict);
    byId('headline').textContent = failure ? failure.headline : ifClean;
    if (failure)
        byId('figures').append(element('span', 'blame', BLAME_WORDS[failure.blame]));
    const figures = [facts.running && 'Still running', shorten(run.library, 60),
        `${formatCount(run.ranks, 'rank')} on ${formatCount(run.nodeCount, 'node')}`,
        run.cut || formatCount(run.calls, 'call'), formatDuration(run.seconds * 1e9)];
    byId('figures').append(...figures.filter(Boolean).map(text => element('span', '', text)));
    document.querySelector('footer').textContent = `Written by mpitrace ${facts.version}.`;
}

// Of its details, the indented lines are a table and the others are sentences.
function problemArticle(problem, timeline, badgeClass) {
    const article = element('article'), call = timeline.findCall(problem.rank, problem.number);
    if (call) {
        const button = element('button', '', 'Show in timeline');
        button.addEventListener('click', () => timeline.reveal(call));
        article.append(button);
    }
    if (badgeClass) {
        article.append(element('h3', '', element('span', `badge ${badgeClass}`, problem.kind), ' ', problem.headline,
            element('span', 'note', BLAME_WORDS[problem.blame])));
    }
    for (const line of problem.details) {
        if (!line.startsWith('  '))
            article.append(element('p', '', line));
        else if (article.lastChild?.tagName === 'PRE')
            article.lastChild.append(`\n${line.slice(2)}`);
        else
            article.append(element('pre', '', line.slice(2)));
    }
    return article;
}

function showProblems({failures, findings}, timeline) {
    byId('failures').hidden = !failures.length;
    byId('failures').append(...failures.map((failure, i) => problemArticle(failure, timeline, i && failure.kind)));
    byId('findings').hidden = !findings.shown.length;
    byId('findings').append(...findings.shown.map(finding => problemArticle(finding, timeline, 'finding')));
    if (findings.more)
        byId('findings').append(element('p', 'note', `mpitrace check --json lists ${findings.more} more.`));
}

function showStacks({shown, more}) {
    const OPEN_AT_FIRST = 3;
    byId('stacks').hidden = !shown.length;
    shown.forEach((stack, index) => {
        const frames = stack.frames.map(frame => element('li', frame.own ? 'own' : '',
            element('span', '', frame.function || '…'), element('span', '', frame.where)));
        const count = stack.count > 1 ? ` (${formatNumber(stack.count)})` : '';
        const details = element('details', '', element('summary', '', stack.ranks + count),
            element('ol', 'code', ...frames));
        details.open = index < OPEN_AT_FIRST;
        byId('stack-list').append(details);
    });
    if (more)
        byId('stacks').append(element('p', 'note', `Other stacks, of ${formatCount(more, 'rank')}, are left out.`));
}

function addCircumstance(label, lines, summary) {
    const LINES_UNFOLDED = 6, text = lines.join('\n') || 'none recorded';
    const folded = summary && lines.length > LINES_UNFOLDED;
    byId('run').append(element('dt', '', label), element('dd', '',
        folded ? element('details', '', element('summary', '', summary), element('pre', '', text)) : text));
}

function showCircumstances(run) {
    const withRanks = ({name, ranks}) => `${name}: ${ranks}`, hiddenNodes = run.nodeCount - run.nodes.length;
    addCircumstance('Program', [run.program]);
    addCircumstance('Library', [run.library, ...run.libraryPaths]);
    addCircumstance('Started', [run.started]);
    addCircumstance('Layout', [run.layout]);
    addCircumstance('Nodes', run.nodes.map(withRanks).concat(hiddenNodes > 0 ? `and ${hiddenNodes} more` : []),
        formatCount(run.nodeCount, 'node'));
    addCircumstance('Tuning', run.tuning, formatCount(run.tuning.length, 'variable'));
    addCircumstance('Ending', run.endings.map(withRanks));
    addCircumstance('Transports loaded', [run.transports.join(', ')]);
    addCircumstance('Libraries loaded', run.modules, formatCount(run.modules.length, 'file'));
    for (const {name, calls} of run.functions) {
        const bar = element('div');
        bar.style.width = `${100 * calls / run.functions[0].calls}%`;
        byId('functions').append(element('tr', '', element('td', 'code', shorten(name, 40)),
            element('td', '', formatNumber(calls)), element('td', '', bar)));
    }
}
