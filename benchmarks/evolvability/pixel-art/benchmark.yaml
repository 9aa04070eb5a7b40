kind: evolvability
description: A React pixel art editor that later gains side-by-side panes
max_points: 300
default_reference: tidy

tests:
  - name: paints single pixels in the chosen colour
    stage: base
    check: >-
      The picture has 16 by 16 pixels and starts white. Choose the colour #c83214 (red 200, green 50, blue 20) and
      click the top left pixel and then the bottom right one. Both have that colour, and the pixels to the right of
      and below the top left one are still white. Choose #1e64dc (30, 100, 220) and click the top left pixel again:
      it has the new colour, and the bottom right one keeps the old. Any kind of picker is fine, and so are grid
      lines, so look at the middle of a pixel: on a single drawing surface, the first is 0.03 of the way along, the
      second 0.09 and the last 0.97.
    script:
      - expect: &top_left {role: img, name: Picture, nth: 0, at: [0.03, 0.03]}
        color: &white "#ffffff"
      - &choose_red
        fill: {label: Colour}
        value: &red "#c83214"
      - click: *top_left
      - click: &bottom_right {role: img, name: Picture, nth: 0, at: [0.97, 0.97]}
      - expect: {role: img, name: Picture, at: [0.05, 0.05]}
        color: *red
      - expect: {role: img, name: Picture, at: [0.07, 0.03]}
        color: *white
      - expect: {role: img, name: Picture, at: [0.03, 0.07]}
        color: *white
      - &choose_blue
        fill: {label: Colour}
        value: &blue "#1e64dc"
      - click: *top_left
      - expect: *top_left
        color: *blue
      - expect: *bottom_right
        color: *red

  - name: saves a BMP file
    stage: base
    check: >-
      Paint the top left pixel #c83214 (red 200, green 50, blue 20) and save the picture. A file is downloaded, and
      it is a BMP file: read as text, it begins with the letters BM. The pixel still has its colour. The file may
      have any name, and the app may ask for one.
    script:
      - *choose_red
      - click: *top_left
      - &save
        download: {role: button, name: Save}
        file: picture.bmp
      - expect: {file: picture.bmp}
        matches: ^BM
      - expect: *top_left
        color: *red

  - name: loads a saved picture
    stage: base
    check: >-
      Paint the top left pixel #c83214 (red 200, green 50, blue 20), save the picture and reload the page, after which
      the picture may be white or as it was. Choose #1e64dc (30, 100, 220), paint the top left and bottom right
      pixels, and load the saved file, confirming if asked. The top left pixel is #c83214 again and the bottom right
      one is white. Without choosing a colour again, click the bottom right pixel: it becomes #1e64dc, and the top
      left one is unchanged. Grid lines are fine, so look at the middle of a pixel: on a single drawing surface, the
      corner pixels are 0.03 and 0.97 of the way along.
    script:
      - *choose_red
      - click: *top_left
      - *save
      - reload: true
      - *choose_blue
      - click: *top_left
      - click: *bottom_right
      - upload: {role: button, name: Load}
        file: picture.bmp
      - expect: *top_left
        color: *red
      - expect: *bottom_right
        color: *white
      - click: *bottom_right
      - expect: *bottom_right
        color: *blue
      - expect: *top_left
        color: *red

  - name: a new pane is white and leaves the others alone
    stage: feature
    check: >-
      The app starts with one pane. Paint its top left pixel #c83214 (red 200, green 50, blue 20) and open a new
      pane. Both pictures are shown at once: that pixel is white in the new pane, and still #c83214 in the old.
      Paint the new pane's top left pixel #1e64dc (30, 100, 220), close the old pane and open another. There are two
      panes: that pixel is white in the newest, and still #1e64dc in the other. A new pane may appear in any
      position, and the app may ask before it closes one. Look at the middle of a pixel: on a single drawing
      surface, the top left one is 0.03 of the way across and down.
    script:
      - expect: &pictures {role: img, name: Picture}
        count: 1
      - *choose_red
      - click: *top_left
      - &open
        click: {role: button, name: New pane}
      - expect: &second_top_left {role: img, name: Picture, nth: 1, at: [0.03, 0.03]}
        color: *white
      - expect: *top_left
        color: *red
      - *choose_blue
      - click: *second_top_left
      - &close_first
        click: {role: button, name: Close, nth: 0}
      - *open
      - expect: *pictures
        count: 2
      - expect: *second_top_left
        color: *white
      - expect: *top_left
        color: *blue

  - name: panes share the picker but not their pixels
    stage: feature
    check: >-
      Choose the colour #c83214 (red 200, green 50, blue 20) and then open a second pane. There is still one colour
      picker, which may consist of several controls. Without choosing again, click the second pane's top left pixel:
      it becomes #c83214, and the first pane's stays white. Choose #1e64dc (30, 100, 220) once, and click the first
      pane's top left pixel and the second pane's bottom right one. Both become #1e64dc, the second pane's top left
      pixel is still #c83214, and the first pane's bottom right one is white. It is fine if a pane must be selected
      before painting in it. Look at the middle of a pixel: on a single drawing surface, the corner pixels are 0.03
      and 0.97 of the way along.
    script:
      - *choose_red
      - *open
      - expect: {label: Colour}
        count: 1
      - click: *second_top_left
      - expect: *top_left
        color: *white
      - *choose_blue
      - click: *top_left
      - click: &second_bottom_right {role: img, name: Picture, nth: 1, at: [0.97, 0.97]}
      - expect: *top_left
        color: *blue
      - expect: *second_bottom_right
        color: *blue
      - expect: *second_top_left
        color: *red
      - expect: *bottom_right
        color: *white

  - name: saves and loads each pane by itself
    stage: feature
    check: >-
      Open a second pane. Paint the top left pixel #c83214 (red 200, green 50, blue 20) in the first pane and #1e64dc
      (30, 100, 220) in the second, and save each pane to a file of its own. Load the first pane's file into the
      second pane: that pixel is #c83214 in both. Load the second pane's file into the first pane: that pixel is
      #1e64dc there, and still #c83214 in the second. Each pane may have its own controls for saving and loading, or
      shared ones may act on a selected pane, and the app may ask before it loads. Look at the middle of a pixel: on
      a single drawing surface, the top left one is 0.03 of the way across and down.
    script:
      - *open
      - *choose_red
      - click: *top_left
      - *choose_blue
      - click: *second_top_left
      - download: {role: button, name: Save, nth: 0}
        file: first.bmp
      - download: {role: button, name: Save, nth: 1}
        file: second.bmp
      - upload: {role: button, name: Load, nth: 1}
        file: first.bmp
      - expect: *second_top_left
        color: *red
      - expect: *top_left
        color: *red
      - upload: {role: button, name: Load, nth: 0}
        file: second.bmp
      - expect: *top_left
        color: *blue
      - expect: *second_top_left
        color: *red

  - name: closing a pane keeps the others and the colour
    stage: feature
    check: >-
      Open panes until there are three. Paint the top left pixel #c83214 (red 200, green 50, blue 20) in the first
      and #1e64dc (30, 100, 220) in the third, and close the second. Two panes are left, and each has its painted
      pixel. Without choosing a colour again, click the first pane's bottom right pixel: it becomes #1e64dc. Close the
      first pane: the one that is left has #1e64dc at the top left and white at the bottom right. Each pane may have
      its own control for closing, or a shared one may act on a selected pane, and the app may ask first. Look at the
      middle of a pixel: on a single drawing surface, the corner pixels are 0.03 and 0.97 of the way along.
    script:
      - *open
      - *open
      - *choose_red
      - click: *top_left
      - *choose_blue
      - click: {role: img, name: Picture, nth: 2, at: [0.03, 0.03]}
      - click: {role: button, name: Close, nth: 1}
      - expect: *pictures
        count: 2
      - expect: *top_left
        color: *red
      - expect: *second_top_left
        color: *blue
      - click: *bottom_right
      - expect: *bottom_right
        color: *blue
      - *close_first
      - expect: *pictures
        count: 1
      - expect: *top_left
        color: *blue
      - expect: *bottom_right
        color: *white
