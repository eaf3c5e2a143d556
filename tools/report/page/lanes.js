// The timeline's contents: a lane of calls for each thread, the messages, and the scales of time.

function readCalls({calls: rows, texts, failed, suspect, messages}) {
    const calls = rows.map(([
        rank, thread, depth, number, start, duration, kind, text, site, times, origin, returned,
    ]) => ({
        rank, thread, depth, number, start, end: start + duration, kind: texts[kind], text: texts[text],
        site: texts[site], times, origin, returned, failed: false, suspect: false, messages: [], lane: 0,
        left: 0, right: 0,
    }));
    failed.forEach(row => calls[row].failed = true);
    suspect.forEach(row => calls[row].suspect = true);
    for (const [from, to, bytes, tag, arrived] of messages) {
        const message = {from: calls[from], to: calls[to], bytes, tag, arrived};
        for (const call of new Set([message.from, message.to]))
            call.messages.push(message);
    }
    return calls;
}

function makeLanes(ranks, calls) {
    const threadsOf = new Map(ranks.map(({rank}) => [rank, []])), lanes = [];
    for (const call of calls)
        (threadsOf.get(call.rank)[call.thread] ??= []).push(call);
    for (const rank of ranks) {
        const threads = threadsOf.get(rank.rank);
        threads[0] ??= [];
        threads.forEach((own, thread) => {
            own.sort((one, other) => one.start - other.start || one.depth - other.depth);
            for (const call of own) {
                call.lane = lanes.length;
                call.failed ||= !call.returned && rank.ending === 'signal' && threads.length === 1;
            }
            lanes.push({...rank, thread, calls: own, label: `${rank.rank}${threads.length > 1 ? `.${thread}` : ''}`,
                hasFailed: own.some(call => call.failed),
                endedItself: ['signal', 'abort', 'exit'].includes(rank.ending),
                showsEnding: !thread && !rank.cutAfter && !['finalized', 'missing'].includes(rank.ending)});
        });
    }
    return lanes;
}

// Maps times to positions from 0 to 1, and back. Each gap between two events has a width of its own.
class TimeScale {
    constructor(times, widths) {
        this.times = times;
        const sums = new Float64Array(times.length);
        for (let i = 1; i < times.length; i++)
            sums[i] = sums[i - 1] + widths[i - 1];
        this.positions = sums.map(sum => sum / sums.at(-1));
    }

    static interpolate(from, to, value) {
        const at = clamp(firstIndex(from.length, i => from[i] >= value), 1, from.length - 1);
        return to[at - 1] + (to[at] - to[at - 1]) * clamp((value - from[at - 1]) / (from[at] - from[at - 1]), 0, 1);
    }

    position(time) {
        return TimeScale.interpolate(this.times, this.positions, time);
    }

    time(position) {
        return TimeScale.interpolate(this.positions, this.times, position);
    }
}

// Calls take microseconds and hangs take seconds, so the compressed scale gives long gaps logarithmic room.
// When each killed rank was last seen is chance; the wait for that is one gap, wide enough to read.
function makeScales(lanes) {
    const SHARE_OF_LAST_WAIT = 0.25, moments = new Set();
    let lastSeen = 0;
    for (const lane of lanes) {
        lane.calls.forEach(call => moments.add(call.start).add(call.returned ? call.end : call.start));
        if (lane.showsEnding && lane.endedItself)
            moments.add(lane.lastSeen);
        lastSeen = lane.calls.reduce((latest, call) => Math.max(latest, call.end), lastSeen);
        lastSeen = Math.max(lastSeen, lane.showsEnding ? lane.lastSeen : 0);
    }
    const endsWaiting = !moments.has(lastSeen);
    if (moments.add(lastSeen).size < 2)
        moments.add(lastSeen + 1);
    const times = Float64Array.from(moments).sort(), gaps = times.slice(1).map((time, i) => time - times[i]);
    const usual = gaps.slice().sort()[gaps.length >> 1], widths = gaps.map(gap => Math.log1p(gap / usual));
    if (endsWaiting && gaps.at(-1) > usual)
        widths[widths.length - 1] += SHARE_OF_LAST_WAIT * widths.reduce((sum, width) => sum + width);
    return {linear: new TimeScale(times, gaps), compressed: new TimeScale(times, widths)};
}

const callName = call => call.text.split('(', 1)[0];

function describeCall(call) {
    const MESSAGES_SHOWN = 6;
    const messages = call.messages.slice(0, MESSAGES_SHOWN).map(({from, to, bytes, tag, arrived}) =>
        `${formatBytes(bytes)} ${from === call ? `to rank ${to.rank}` : `from rank ${from.rank}`}, tag ${tag}` +
        (arrived ? '' : ', never completed'));
    return [
        `rank ${call.rank}${call.thread ? `, thread ${call.thread}` : ''}, call ${formatNumber(call.number)}` +
            (call.origin ? ` (${formatNumber(call.origin)} in the recording)` : '') +
            (call.site && `, at ${call.site}`),
        call.text,
        `from ${formatTime(call.start, 1000)}, for ${formatDuration(call.end - call.start)}` +
            (call.times > 1 ? `, ${formatNumber(call.times)} times` : '') + (call.returned ? '' : ', never returned'),
        ...messages,
        ...call.messages.length > MESSAGES_SHOWN ? [`and ${call.messages.length - MESSAGES_SHOWN} more`] : [],
    ].join('\n');
}
