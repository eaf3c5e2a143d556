// What the parts of the page share. Text from the trace only ever becomes a text node or is drawn.

const byId = id => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const cssValue = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className)
        made.className = className;
    made.append(...children);
    return made;
}

const formatNumber = number => number.toLocaleString('en-US');
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
const shorten = (text, length) => text.length > length ? `${text.slice(0, length - 1)}…` : text;

function formatScaled(value, base, units) {
    let unit = 0;
    for (; value >= base && unit + 1 < units.length; unit++)
        value /= base;
    return `${Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))} ${units[unit]}`;
}

const formatBytes = bytes => formatScaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
const formatDuration = nanoseconds => formatScaled(nanoseconds, 1000, ['ns', 'µs', 'ms', 's']);

// In seconds, with the digits that tell apart times `step` nanoseconds from each other.
function formatTime(nanoseconds, step) {
    return `${(nanoseconds / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(Math.max(1, step))), 1, 9))} s`;
}

// The first index below `length` that passes a test which all later ones pass too, or `length`.
function firstIndex(length, passes) {
    let low = 0;
    for (let high = length; low < high;) {
        const middle = (low + high) >> 1;
        if (passes(middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// The least of 1, 2, 5, 10, 20... that is at least `wanted`.
function roundStep(wanted) {
    const power = 10 ** Math.floor(Math.log10(Math.max(1, wanted)));
    return power * [1, 2, 5, 10].find(factor => factor * power >= wanted);
}

// Clears a canvas, and returns a pen that counts in CSS pixels.
function preparePen(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    const pen = canvas.getContext('2d');
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '11px system-ui, sans-serif';
    pen.textBaseline = 'middle';
    return pen;
}

function onLookChange(redraw) {
    addEventListener('resize', redraw);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
}

// Hides it if there is no text.
function showTooltip(text, event) {
    const tooltip = byId('tooltip');
    tooltip.hidden = !text;
    if (!text)
        return;
    tooltip.textContent = text;
    tooltip.style.left = '0';
    const {offsetWidth: width, offsetHeight: height} = tooltip;
    const fitsBelow = event.clientY + 16 + height < innerHeight;
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - width - 24)}px`;
    tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - height - 10}px`;
}
