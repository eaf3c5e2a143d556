// The wait-for graph: groups of ranks on an ellipse, with an arrow to each group that they wait for.

const BOX = {width: 230, height: 118, letters: 31};

function shape(tag, attributes, ...children) {
    const made = document.createElementNS(byId('wait-graph').namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes))
        made.setAttribute(name, value);
    made.append(...children);
    return made;
}

// Following the arrows puts the groups of a cycle side by side.
function inCycleOrder(nodes) {
    const ordered = new Set();
    const visit = node => {
        if (ordered.has(node))
            return;
        ordered.add(node);
        nodes.filter(other => node.edges.includes(other.id)).forEach(visit);
    };
    nodes.forEach(visit);
    return [...ordered];
}

function placeNodes(nodes) {
    const count = nodes.length, across = count < 2 ? 0 : 80 + 45 * count, down = count < 3 ? 0 : 38 * count;
    nodes.forEach((node, index) => {
        const angle = Math.PI + 2 * Math.PI * index / count;
        node.x = across * Math.cos(angle);
        node.y = down * Math.sin(angle);
        node.loopSide = node.y > 1 ? 1 : -1;
    });
}

// Where the line from a box's middle to a point leaves the box.
function borderPoint(node, towards) {
    const dx = towards.x - node.x, dy = towards.y - node.y;
    const part = Math.min((BOX.width / 2 + 4) / Math.abs(dx), (BOX.height / 2 + 4) / Math.abs(dy));
    return `${node.x + dx * part} ${node.y + dy * part}`;
}

function edgePath(from, to) {
    if (from === to) {
        const y = from.y + from.loopSide * (BOX.height / 2 + 2), reach = from.loopSide * 44;
        return `M${from.x - 22} ${y} c-16 ${reach} 60 ${reach} 44 0`;
    }
    // The bend keeps two opposite arrows apart.
    const bend = {x: (from.x + to.x) / 2 + (to.y - from.y) / 10, y: (from.y + to.y) / 2 - (to.x - from.x) / 10};
    return `M${borderPoint(from, bend)} Q${bend.x} ${bend.y} ${borderPoint(to, bend)}`;
}

function nodeShape(node) {
    const lines = [['ranks', node.ranks], ['call', node.call], ['', node.site], ['', node.what],
        ['', node.comm && `on ${node.comm}`], ['', node.awaited && `waiting for ${node.awaited}`]]
        .filter(([, text]) => text);
    return shape('g', {class: node.finished ? 'finished' : 'stuck', transform: `translate(${node.x} ${node.y})`},
        shape('title', {}, lines.map(([, text]) => text).join('\n')),
        shape('rect', {x: -BOX.width / 2, y: -BOX.height / 2, width: BOX.width, height: BOX.height, rx: 8}),
        ...lines.map(([name, text], index) => shape('text', {class: name, y: 17 * (index - lines.length / 2) + 13},
            shorten(text, name ? BOX.letters - 3 : BOX.letters))));
}

function showWaits(waits) {
    if (!waits)
        return;
    const graph = byId('wait-graph'), nodes = inCycleOrder(waits.nodes);
    placeNodes(nodes);
    for (const from of nodes) {
        for (const to of nodes.filter(node => from.edges.includes(node.id)))
            graph.append(shape('path', {class: 'edge', d: edgePath(from, to)}));
    }
    graph.append(...nodes.map(nodeShape));
    byId('waits').hidden = false;
    const {x, y, width, height} = graph.getBBox();
    graph.setAttribute('viewBox', `${x - 8} ${y - 8} ${width + 16} ${height + 16}`);
    graph.style.maxWidth = `${width + 16}px`;
    byId('waits').style.flexBasis = `${Math.max(400, 0.85 * width)}px`;
    byId('waits-note').textContent = 'Only the stuck ranks are shown, and those that wait alike share a box. ' +
        (waits.deadlock ? 'An arrow points to ranks that have not done their part.'
                        : 'An arrow points to the partners of a transfer that does not end.');
}
