/* Input. A click is on the picture of a frame that is over, and is handled in a later one, so its
   target may be dead by then. The event holds the target's id, which is safe either way. */
#include "engine.h"
#include "heap.h"

enum { MAX_CLICKS = 16 };

static Click queue[MAX_CLICKS];
static size_t first, count;

void input_click(float x, float y, uint32_t frame)
{
    Hit hit = render_pick(x, y);
    if (!hit.node.bits || count == MAX_CLICKS) return;
    queue[(first + count++) % MAX_CLICKS] = (Click){hit.node, hit.position, frame};
}

Click input_next(void)
{
    if (count == 0) return (Click){.frame = 0};
    count--;
    return queue[first++ % MAX_CLICKS];
}

void input_report(void)
{
    report_container("click queue", count, MAX_CLICKS, "events");
}
