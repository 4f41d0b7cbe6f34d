<resources>
 <string name="a">GOOD NIGHT.</string>
 <string-array name="l">
  <item>Danke.</item>
  <item>SEE YOU.</item>
 </string-array>
 <plurals name="p">
 <item quantity="one">ONE FILE</item>
 <item quantity="other">%d FILES</item></plurals>
</resources>
